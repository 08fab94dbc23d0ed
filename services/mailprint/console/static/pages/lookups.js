// The latest lookups, and a place to try an image.

import * as api from "../core/api.js";
import { machinesOf } from "../core/health.js";
import { useLoaded } from "../core/loading.js";
import { go, link } from "../core/route.js";
import { html, useState } from "../core/ui.js";
import { Empty, Failed, Loaded } from "../parts/basics.js";
import { Comparison } from "../parts/comparison.js";
import { Filter, MachineFilter } from "../parts/filters.js";
import { ListAndDetail, LookupList } from "../parts/lookup-list.js";
import { Decision, RecordedLookup } from "../parts/lookup.js";
import { inBrief } from "../parts/verdict.js";

const EVERY_MS = 2000;
const STATUSES = [
  [undefined, "All answers"],
  ["failed", "failed"],
  ["match", "match"],
  ["ambiguous", "ambiguous"],
  ["no_match", "no match"],
  ["ranked", "ranked"],
];

/** The address cannot hold a file, so it holds the file's place in this list. */
const triedFiles = [];

export function tryFile(file, route = {}) {
  if (file) go({ ...route, page: "lookups", lookup: null, file: triedFiles.push(file) - 1 });
}

function TriedFile({ file }) {
  const [options, setOptions] = useState({ method: "fingerprint" });
  const { data, error, at } = useLoaded((signal) => api.lookUp(file, options, signal), [options]);
  const change = ({ target }) => setOptions({ ...options, [target.name]: target.value || null });
  return html`
    <div class="row" onChange=${change}>
      <select name="method" aria-label="Method">
        <option value="fingerprint">fingerprint: which letter is it?</option>
        <option value="graph">graph: similar layout</option>
        <option value="texture">texture: similar look</option>
      </select>
      <input name="dpi" type="number" min="25" max="10000" step="any" placeholder="dpi" aria-label="dpi" />
    </div>
    <${Failed} what="Could not look up ${file.name}" error=${error} />
    ${!data && !error && html`<${Empty}>Looking up ${file.name}…<//>`}
    ${
      data &&
      html`<div class="stack" key=${at}>
        <${Decision} answer=${data.answer}>${file.name} · tried here, and not recorded<//>
        <${Comparison} inspection=${data} />
      </div>`
    }
  `;
}

function Chooser({ route }) {
  function choose({ target }) {
    tryFile(target.files[0], route);
    target.value = ""; // so that the same file can be chosen again
  }
  return html`<label class="drop">
    <input type="file" aria-label="Image to look up" onChange=${choose} />
    <strong>Drop an image, or choose one</strong>
    <span class="muted">It records no sighting</span>
  </label>`;
}

export function Lookups({ route, health, me }) {
  const { status, machine, lookup } = route;
  const query = { machine, status: status === "failed" ? ["ambiguous", "no_match"] : status };
  const recent = useLoaded((signal) => api.recentLookups(query, signal), [query], EVERY_MS);
  const file = /^\d+$/.test(route.file) && triedFiles[route.file];
  const showList = (answers) =>
    answers.length
      ? html`<${LookupList}
          key=${[status, machine].join()}
          route=${{ ...route, page: "lookups", file: null }}
          rows=${answers.map((answer) => ({ ...answer, summary: inBrief(answer) }))}
        />`
      : html`<${Empty}>There is no such lookup among the recent ones.<//>`;
  const list = html`
    <${Chooser} route=${route} />
    <h2>Recent lookups</h2>
    <div class="row filters">
      <${Filter} label="Status" route=${route} name="status" options=${STATUSES} />
      <${MachineFilter} route=${route} machines=${machinesOf(health)} />
    </div>
    <${Loaded} state=${recent} what="the lookups" show=${showList} />
  `;
  let detail = html`<${Empty}>Pick a lookup, or drop an image, to see why it got its answer.<//>`;
  if (file) detail = html`<${TriedFile} key=${route.file} file=${file} />`;
  if (lookup) detail = html`<${RecordedLookup} key=${lookup} id=${lookup} me=${me} />`;
  const back = link({ ...route, page: "lookups", lookup: null, file: null });
  return html`<${ListAndDetail} list=${list} detail=${detail} isOpen=${Boolean(file || lookup)} back=${back} />`;
}
