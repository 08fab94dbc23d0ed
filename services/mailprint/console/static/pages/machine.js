// One machine: its warnings, its figures now, and their course.

import * as api from "../core/api.js";
import { machineName, percent, recently } from "../core/format.js";
import { link } from "../core/route.js";
import { html } from "../core/ui.js";
import { Download } from "../parts/basics.js";
import { PeriodPicker } from "../parts/filters.js";
import { Problems, failedLookupsOf, refusedMessagesOf } from "../parts/problems.js";
import { FlowTiles, Tile, Tiles } from "../parts/tiles.js";
import { Trends, trendQuery } from "../parts/trends.js";

export function Machine({ route, health, me }) {
  const machine = route.machine ?? "";
  const { activity } = health;
  const flow = activity?.value.worst_first.includes(machine) ? activity.value.machines[machine] : undefined;
  return html`
    <div class="heading">
      <h2 class="title id">${machineName(machine)}</h2>
      <a class="button" href=${failedLookupsOf(machine)}>Failed lookups</a>
      <a class="button" href=${link({ page: "desk", machine })}>Open at the desk</a>
      ${me.role === "operator" && html`<a class="button" href=${refusedMessagesOf(machine)}>Refused messages</a>`}
      <a class="button" href=${link({ page: "letters", machine })}>Its letters</a>
      <${Download} name="machine.csv" load=${() => api.reportAsCsv(trendQuery(route, machine))} />
    </div>
    <${Problems}
      problems=${health.problems?.filter((each) => each.machine === machine)}
      me=${me}
      onAccepted=${health.reload}
    />
    ${
      activity &&
      !flow &&
      html`<p class="notice closed">No machine of this name has been heard from in the last week.</p>`
    }
    <section aria-label="Now">
      <${Tiles}>
        <${FlowTiles} flow=${flow} part=${activity} />
        <${Tile}
          name="Usually identified"
          part=${activity}
          value=${percent(flow?.identified_before)}
          note="while it had no warning"
        />
        <${Tile}
          name="Last heard"
          part=${activity}
          value=${flow ? recently(flow.last_heard_at) : "–"}
          note="to within 10 seconds"
        />
      <//>
    </section>
    <${PeriodPicker} route=${route} />
    <${Trends} route=${route} machine=${machine} />
  `;
}
