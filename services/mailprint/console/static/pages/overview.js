// The system now: its rates, and every machine.

import { clock, count, counted, duration, machineName, percent, rate, recently } from "../core/format.js";
import { link } from "../core/route.js";
import { html } from "../core/ui.js";
import { Card, Dated, Empty } from "../parts/basics.js";
import { Chart, Legend } from "../parts/chart.js";
import { Problems } from "../parts/problems.js";
import { FlowTiles, Tile, Tiles } from "../parts/tiles.js";

const SERIES = [
  ["match", "match"],
  ["ambiguous", "ambiguous"],
  ["no_match", "no match"],
  ["rejected", "refused"],
];
const DEAD_LETTERS = "mailprint.dead";

function outlook({ limit_bytes, full_in_s }) {
  if (!limit_bytes) return "no limit";
  if (full_in_s === null) return "will not fill";
  return full_in_s ? `full in ${duration(full_in_s)}` : "full";
}

function SystemTiles({ health: { activity, queues, store } }) {
  const waiting = Object.entries(queues?.value ?? {}).filter(([name]) => name !== DEAD_LETTERS);
  const backlog = queues && waiting.reduce((sum, [, messages]) => sum + messages, 0);
  const megabytes = store && `${count(Math.round(store.value.used_bytes / 1e6))} MB`;
  return html`<${Tiles}>
    <${FlowTiles} flow=${activity?.value.total} part=${activity} />
    <${Tile} name="Backlog" part=${queues} value=${count(backlog)} note="messages waiting" />
    <${Tile}
      name="Letters"
      part=${store}
      value=${count(store?.value.letters)}
      note=${store && `${megabytes}; ${outlook(store.value)}`}
    />
  <//>`;
}

function Traffic({ activity }) {
  const { timeline } = activity.value;
  const bars = timeline.map(({ start_ms, per_s }) => ({
    label: clock(start_ms),
    values: SERIES.map(([status]) => per_s[`lookup.${status}`] ?? 0),
  }));
  const ticks = activity.stale ? [bars[0].label, bars.at(-1).label] : ["5 minutes ago", "now"];
  return html`<${Card} title="Lookups a second" tools=${html`<${Legend} series=${SERIES} />`}>
    <${Dated} ...${activity}>
      <${Chart} title="Lookups a second, over five minutes" series=${SERIES} bars=${bars} ticks=${ticks} />
    <//>
  <//>`;
}

function toneOf({ warnings, identified, rejected }) {
  if (warnings.length) return "fault";
  return rejected || (identified ?? 1) < 0.5 ? "warning" : "well";
}

function doingsOf(flow) {
  const isBusy = (perSecond) => perSecond >= 0.05;
  const doings = [
    flow.warnings.length > 0 && "Warning",
    flow.rejected > 0 && `${count(flow.rejected)} refused`,
    isBusy(flow.lookups_per_s) && `${rate(flow.lookups_per_s)} lookups/s`,
    isBusy(flow.stored_per_s) && `${rate(flow.stored_per_s)} stored/s`,
    !isBusy(flow.lookups_per_s) && !isBusy(flow.stored_per_s) && `last heard ${recently(flow.last_heard_at)}`,
  ];
  return doings.filter(Boolean).join(" · ");
}

const Machine = ({ name, flow }) =>
  html`<li>
    <a class="machine ${toneOf(flow)}" href=${link({ page: "machine", machine: name })}>
      <strong class="id" title=${name}>${machineName(name)}</strong>
      <span class="share">${percent(flow.identified)}</span>
      <span class="meter"><span style=${{ width: `${100 * flow.identified}%` }} /></span>
      <span class="muted">${doingsOf(flow)}</span>
    </a>
  </li>`;

function Machines({ activity }) {
  const { machines, worst_first } = activity.value;
  const note = html`<span class="muted">
    ${counted(worst_first.length, "machine")}, the worst first, with the share identified in 5 minutes
  </span>`;
  return html`<${Card} title="Machines" tools=${note}>
    <${Dated} ...${activity}>
      <ul class="machines">
        ${worst_first.map((name) => html`<${Machine} key=${name} name=${name} flow=${machines[name]} />`)}
      </ul>
    <//>
  <//>`;
}

const GettingMailIn = ({ commands, me }) =>
  html`<${Card} title="No mail has come yet">
    <p>
      To try it, send some simulated letters through both passes. Two folders of your own images work in the same way.
    </p>
    <pre>${commands.join("\n")}</pre>
    <p>
      To connect a sorter,
      ${
        me.role === "operator"
          ? html`<a href=${link({ page: "credentials" })}>give it a credential</a>`
          : "ask an operator for a credential"
      }.
      It can then send over AMQP, or over HTTP to <code>${location.origin}/api/messages/first_pass</code> and
      <code>…/lookup</code>.
    </p>
  <//>`;

function Activity({ health, me }) {
  const { activity, store, problems, sendingMail } = health;
  if (!activity)
    return html`<${Empty}>${problems ? "There are no figures until that is mended." : "Asking the system…"}<//>`;
  if (!activity.value.worst_first.length && !store.value.letters)
    return html`<${GettingMailIn} commands=${sendingMail} me=${me} />`;
  return html`<${Traffic} activity=${activity} /><${Machines} activity=${activity} />`;
}

export const Overview = ({ health, me }) => html`
  <${Problems}
    problems=${health.problems?.filter(({ severity }) => severity === "warning")}
    me=${me}
    onAccepted=${health.reload}
  />
  <${SystemTiles} health=${health} />
  <${Activity} health=${health} me=${me} />
`;
