// The letters that meet some conditions, with a download of all of them.

import * as api from "../core/api.js";
import { count, recently } from "../core/format.js";
import { usePages } from "../core/loading.js";
import { html } from "../core/ui.js";
import { Badge, Card, Download, Empty, Facts, LetterLink, Loaded, MachineLink, ShowMore, Table } from "./basics.js";

const seen = (at, machine) => html`${recently(at)}<br /><${MachineLink} name=${machine} />`;
const COLUMNS = [
  ["Letter", (letter) => html`<${LetterLink} id=${letter.piece_id} />`],
  ["State", (letter) => html`<${Badge} tone=${letter.state} />`],
  ["Stored", (letter) => seen(letter.captured_at, letter.machine), "unbroken"],
  ["Last seen", (letter) => seen(letter.last_seen_at, letter.last_machine), "unbroken"],
  ["Tray", (letter) => letter.tray],
  ["Due", (letter) => letter.due && recently(letter.due), "unbroken"],
  ["Metadata", (letter) => html`<${Facts} entries=${Object.entries(letter.metadata)} />`],
];

export function LetterTable({ title, query, file, ifNone, everyMs, rowsAtOnce = 50 }) {
  const found = usePages(
    (after, signal) => api.findLetters({ ...query, after, limit: rowsAtOnce }, signal),
    "letters",
    [query],
    everyMs,
  );
  const { rows, more } = found.data ?? {};
  const tools =
    rows?.length > 0 &&
    html`<span class="muted">${more ? "The newest " : ""}${count(rows.length)}</span>
      <${Download} name=${file} load=${() => api.lettersAsCsv(query)} />`;
  const show = () =>
    rows.length
      ? html`<${Table} columns=${COLUMNS} rows=${rows} /><${ShowMore} more=${more} />`
      : html`<${Empty}>${ifNone}<//>`;
  return html`<${Card} title=${title} tools=${tools}><${Loaded} state=${found} what="the letters" show=${show} /><//>`;
}
