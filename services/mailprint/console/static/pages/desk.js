// The queue of lookups that need a person.

import * as api from "../core/api.js";
import { count, counted } from "../core/format.js";
import { machinesOf } from "../core/health.js";
import { usePages } from "../core/loading.js";
import { currentRoute, goInstead, link } from "../core/route.js";
import { html, useEffect, useState } from "../core/ui.js";
import { Empty, Loaded, ShowMore } from "../parts/basics.js";
import { Filter, MachineFilter } from "../parts/filters.js";
import { ListAndDetail, LookupList, isWide } from "../parts/lookup-list.js";
import { Outcome, RecordedLookup } from "../parts/lookup.js";
import { whyInBrief } from "../parts/verdict.js";

const EVERY_MS = 3000;
const STATUSES = [
  [undefined, "Both kinds"],
  ["ambiguous", "ambiguous"],
  ["no_match", "no match"],
];

const summaryOf = ({ status, candidates, why }) =>
  status === "ambiguous" ? `${counted(candidates.length, "letter")} fit` : whyInBrief(why);

export function Desk({ route, health, me }) {
  const { status, machine, lookup } = route;
  const queue = usePages(
    (after, signal) => api.cases({ status, machine, after }, signal),
    "cases",
    [status, machine],
    EVERY_MS,
  );
  const [corrections, setCorrections] = useState([]); // the history hears of them a moment later
  const resolved = new Set(corrections.map((each) => each.corrects));
  const rows = queue.data?.rows.map((row) => ({ ...row, summary: summaryOf(row) })) ?? [];
  const open = rows.filter((row) => !resolved.has(row.lookup_id));

  useEffect(() => {
    if (lookup === undefined && open.length && isWide()) goInstead({ ...route, lookup: open[0].lookup_id });
  }, [lookup, open.length > 0]);

  function goOn(correction) {
    const place = open.findIndex((row) => row.lookup_id === lookup);
    setCorrections((before) => [...before, correction]);
    const isStillOpen = currentRoute().lookup === lookup; // saving can take a while
    if (isStillOpen) goInstead({ ...route, lookup: (open[place + 1] ?? open[place - 1])?.lookup_id });
  }

  const last = corrections.at(-1);
  const showQueue = ({ more }) =>
    open.length || more
      ? html`<${LookupList}
            key=${[status, machine].join()}
            rows=${rows}
            omitted=${resolved}
            route=${route}
          /><${ShowMore} more=${more} />`
      : html`<${Empty}>No lookup is waiting for a person.<//>`;
  const list = html`
    <div class="heading">
      <h2>Waiting for a person</h2>
      ${queue.data && html`<span class="muted">${count(open.length)}${queue.data.more && "+"}</span>`}
    </div>
    <div class="row filters">
      <${Filter} label="Status" route=${{ ...route, lookup: null }} name="status" options=${STATUSES} />
      <${MachineFilter} route=${{ ...route, lookup: null }} machines=${machinesOf(health)} />
    </div>
    <${Loaded} state=${queue} what="the queue" show=${showQueue} />
  `;
  const detail = html`
    ${
      last &&
      html`<p class="notice well row spread" role="status">
        <span>Recorded of <span class="id">${last.corrects}</span>: <${Outcome} correction=${last} />.</span>
        <a href=${link({ ...route, lookup: last.corrects })}>Change that</a>
      </p>`
    }
    ${
      lookup === undefined
        ? html`<${Empty}>
            Lookups that end in ambiguous or no match wait here until a person says which letter they showed.
          <//>`
        : html`<${RecordedLookup} key=${lookup} id=${lookup} me=${me} onResolved=${goOn} />`
    }
  `;
  return html`<${ListAndDetail}
    list=${list}
    detail=${detail}
    isOpen=${lookup !== undefined}
    back=${link({ ...route, lookup: null })}
  />`;
}
