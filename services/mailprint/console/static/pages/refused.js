// Refused messages, to replay or to discard.

import * as api from "../core/api.js";
import { counted, moment, words } from "../core/format.js";
import { useAction, useLoaded } from "../core/loading.js";
import { html, useState } from "../core/ui.js";
import { Card, Empty, Failed, Loaded, MachineLink, ShowMore, Table } from "../parts/basics.js";
import { MachineFilter } from "../parts/filters.js";

const ROWS_AT_ONCE = 100;
const RETURN_MS = 500; // a message that is refused again takes a moment to come back
const COLUMNS = [
  ["Time", (message) => moment(message.refused_at), "unbroken"],
  ["Machine", (message) => html`<${MachineLink} name=${message.machine} />`],
  ["Message", (message) => html`${words(message.route)}<br /><span class="id muted">${message.id}</span>`],
  ["Reason", (message) => html`<strong>${words(message.reason)}</strong><br />${message.detail}`],
];

function Messages({ messages, action }) {
  const [ticked, setTicked] = useState(new Set());
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  const chosen = messages.filter((each) => ticked.has(each.event_id));
  const ids = (some) => some.map((each) => each.event_id);
  const box = (label, these) => {
    const checked = these.every((id) => ticked.has(id));
    const toggle = () => setTicked(checked ? ticked.difference(new Set(these)) : ticked.union(new Set(these)));
    return html`<input type="checkbox" aria-label=${label} checked=${checked} onChange=${toggle} />`;
  };
  const boxes = [
    box(`Choose all ${messages.length}`, ids(messages)),
    (each) => box(`Choose ${each.id ?? "this one"}`, [each.event_id]),
  ];
  const isIdle = chosen.length > 0 && !action.busy;
  const discard = () =>
    confirm(`Discard ${counted(chosen.length, "message")} for good?`) &&
    action.run(api.discard, ids(chosen), "Discarded");
  return html`
    <div class="row">
      <button disabled=${!isIdle} onClick=${() => action.run(api.replay, ids(chosen), "Replayed")}>Replay</button>
      <button disabled=${!isIdle} class="danger" onClick=${discard}>Discard</button>
      <span class="muted">
        ${chosen.length} of ${counted(messages.length, "message")} chosen. One that is refused again comes back here.
      </span>
    </div>
    <${Table} columns=${[boxes, ...COLUMNS]} rows=${messages.slice(0, shown)} />
    <${ShowMore} more=${messages.length > shown && (() => setShown(2 * shown))} />
  `;
}

export function Refused({ route }) {
  const loaded = useLoaded(api.deadLetters, []);
  const action = useAction(async (handle, eventIds, done) => {
    try {
      return `${done} ${counted((await handle(eventIds)).messages, "message")}.`;
    } finally {
      setTimeout(loaded.reload, RETURN_MS);
    }
  });
  function show(all) {
    const messages = all.filter((each) => route.machine === undefined || (each.machine ?? "") === route.machine);
    if (!messages.length) return html`<${Empty}>No refused message is kept.<//>`;
    return html`<${Messages} key=${loaded.at} messages=${messages} action=${action} />`;
  }
  const machines = [...new Set(loaded.data?.map((each) => each.machine ?? ""))];
  const tools = html` ${loaded.at && html`<span class="muted">As at ${moment(loaded.at)}</span>`}
    <${MachineFilter} route=${route} machines=${machines} /><button onClick=${loaded.reload}>Refresh</button>`;
  return html`<${Card} title="Refused messages" tools=${tools}>
    ${action.result && html`<p class="notice well" role="status">${action.result}</p>`}
    <${Failed} what="Could not finish that" error=${action.error} />
    <${Loaded} state=${loaded} what="the refused messages" show=${show} />
  <//>`;
}
