// Controls that keep what is chosen in the address.

import { machineName } from "../core/format.js";
import { PERIODS, periodName, spanOf } from "../core/period.js";
import { go, goInstead, link } from "../core/route.js";
import { html } from "../core/ui.js";
import { submitted } from "./basics.js";

/** Each option is a value, or undefined for all, and its text. */
export function Filter({ label, route, name, options }) {
  const isListed = options.some(([value]) => value === route[name]);
  const all = isListed ? options : [...options, [route[name], route[name] || machineName("")]];
  const choose = ({ target }) => goInstead({ ...route, [name]: all[target.selectedIndex][0] });
  return html`<select aria-label=${label} value=${JSON.stringify([route[name]])} onChange=${choose}>
    ${all.map(([value, text]) => html`<option value=${JSON.stringify([value])}>${text}</option>`)}
  </select>`;
}

export function MachineFilter({ route, machines }) {
  const options = [[undefined, "All machines"], ...machines.toSorted().map((name) => [name, machineName(name)])];
  return html`<${Filter} label="Machine" route=${route} name="machine" options=${options} />`;
}

/** As a datetime-local input wants it. */
export function localTime(ms) {
  const date = new Date(Number(ms));
  return ms && date.getTime() ? new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16) : "";
}
export const timeOf = (text) => (text ? new Date(text).getTime() : null);

export function PeriodPicker({ route }) {
  const { since, until } = spanOf(route);
  const chosen = periodName(route);
  const named = (period) => link({ ...route, period, since: null, until: null });
  const show = (form) =>
    go({ ...route, period: null, since: timeOf(form.get("since")), until: timeOf(form.get("until")) });
  return html`<div class="row spread">
    <nav class="segments" aria-label="Period">
      ${[...PERIODS].map(([key, { name }]) => html`<a href=${named(key)} aria-current=${key === chosen}>${name}</a>`)}
    </nav>
    <form class="row" key=${link(route)} onSubmit=${submitted(show)}>
      <label>From <input name="since" type="datetime-local" defaultValue=${localTime(since)} required /></label>
      <label>to <input name="until" type="datetime-local" defaultValue=${localTime(until)} /></label>
      <button>Show</button>
    </form>
  </div>`;
}
