// A shift, a day or any other period: in all, by machine and by job. And the letters that are overdue.

import * as api from "../core/api.js";
import { count, duration, percent } from "../core/format.js";
import { useLoaded } from "../core/loading.js";
import { periodInputs, spanOf } from "../core/period.js";
import { goInstead, link } from "../core/route.js";
import { html, useState } from "../core/ui.js";
import { Card, Download, Empty, Loaded, MachineLink, ShowMore, Table } from "../parts/basics.js";
import { PeriodPicker } from "../parts/filters.js";
import { LetterTable } from "../parts/letter-table.js";
import { REPORT_EVERY_MS, Trends, trendQuery } from "../parts/trends.js";

const ROWS_AT_ONCE = 20;
const counts = (heading, name) => [heading, (row) => count(row[name]), "number"];
const OF_LETTERS = [
  counts("Stored", "stored"),
  counts("Seen again", "seen_again"),
  counts("Delivered", "delivered"),
  counts("Overdue", "overdue"),
];
const OF_LOOKUPS = [counts("Lookups", "lookups"), ["Identified", (row) => percent(row.identified), "number"]];
const BY_MACHINE = [
  ["Machine", (row) => html`<${MachineLink} name=${row.group} />`],
  ...OF_LOOKUPS,
  counts("Refused", "refused"),
  ...OF_LETTERS,
];

const leastIdentifiedFirst = (one, other) =>
  (one.identified ?? 1) - (other.identified ?? 1) || other.refused - one.refused;
const mostOverdueFirst = (one, other) => other.overdue - one.overdue || other.stored - one.stored;

function Groups({ title, route, by, file, columns, order, tools, rowsAtOnce = Infinity }) {
  const [shown, setShown] = useState(rowsAtOnce);
  const query = () => ({ ...spanOf(route), by });
  const report = useLoaded((signal) => api.report(query(), signal), [...periodInputs(route), by], REPORT_EVERY_MS);
  function show({ groups }) {
    if (!groups.length) return html`<${Empty}>Nothing happened in this period.<//>`;
    return html`<${Table} columns=${columns} rows=${groups.toSorted(order).slice(0, shown)} />
      <${ShowMore} more=${groups.length > shown && (() => setShown(2 * shown))} />`;
  }
  return html`<${Card}
    title=${title}
    tools=${html`${tools}<${Download} name=${file} load=${() => api.reportAsCsv(query())} />`}
  >
    <${Loaded} state=${report} what="the report" show=${show} />
  <//>`;
}

function Jobs({ route }) {
  const key = route.by || "job";
  const job = ({ group }) =>
    group === null
      ? html`<span class="muted">(without ${key})</span>`
      : html`<a class="id" href=${link({ page: "letters", where: `${key}:${group}` })}>${group || "(empty)"}</a>`;
  const columns = [
    [key, job],
    ...OF_LETTERS,
    ...OF_LOOKUPS,
    ["To delivery", (row) => duration(row.to_delivery_s), "number"],
  ];
  const tools = html`<label class="muted">
    By the metadata's key
    <input
      key=${key}
      size="10"
      defaultValue=${key}
      onChange=${({ target }) => goInstead({ ...route, by: target.value })}
  /></label>`;
  return html`<${Groups}
    title="Jobs"
    route=${route}
    by="metadata.${key}"
    file="jobs.csv"
    columns=${columns}
    order=${mostOverdueFirst}
    rowsAtOnce=${ROWS_AT_ONCE}
    tools=${tools}
  />`;
}

export const Reports = ({ route }) => html`
  <div class="heading">
    <h2 class="title">Reports</h2>
    <${Download} name="totals.csv" load=${() => api.reportAsCsv(trendQuery(route))} />
  </div>
  <${PeriodPicker} route=${route} />
  <${Trends} route=${route} />
  <${Jobs} route=${route} />
  <${LetterTable}
    title="Overdue now"
    query=${{ state: "overdue" }}
    rowsAtOnce=${ROWS_AT_ONCE}
    file="overdue.csv"
    ifNone="No open letter is past its due time."
    everyMs=${REPORT_EVERY_MS}
  />
  <${Groups}
    title="Machines"
    route=${route}
    by="machine"
    file="machines.csv"
    columns=${BY_MACHINE}
    order=${leastIdentifiedFirst}
  />
`;
