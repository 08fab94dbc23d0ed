// Small pieces that many pages use.

import { duration, machineName, recently, valueAsText, words } from "../core/format.js";
import { isStale, useAction, useNow } from "../core/loading.js";
import { link } from "../core/route.js";
import { html } from "../core/ui.js";

export const Badge = ({ tone, children }) => html`<span class="badge ${tone}">${children ?? words(tone)}</span>`;
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;
export const LetterLink = ({ id }) => html`<a class="id" href=${link({ letter: id })}>${id}</a>`;
export const MachineLink = ({ name }) =>
  html`<a class="id" href=${link({ page: "machine", machine: name ?? "" })}>${machineName(name)}</a>`;

/** `what` names what could not be done. */
export const Failed = ({ what, error }) =>
  error && html`<p class="notice fault" role="alert">${what}: ${error.message}.</p>`;

export const Card = ({ title, tools, children }) =>
  html`<section class="card" aria-label=${title}>
    <div class="heading">
      <h2>${title}</h2>
      ${tools}
    </div>
    ${children}
  </section>`;

export function StaleMark({ at }) {
  const now = useNow();
  return html`<span class="badge warning stale-mark">
    Out of date: from ${recently(at)}, ${duration((now - at) / 1000)} ago
  </span>`;
}

/** Figures that came `at` some time, marked and without their colours if they are `stale`. */
export const Dated = ({ at, stale, children }) =>
  html`${stale && html`<${StaleMark} at=${at} />`}
    <div class="dated ${stale ? "stale" : ""}">${children}</div>`;

/** The state of `useLoaded`. `show` is a function of the data. */
export function Loaded({ state, what, show }) {
  const now = useNow();
  const canRetry = state.error && !state.everyMs && state.error.status !== 404;
  const waiting = !state.error && html`<${Empty}>Loading ${what}…<//>`;
  return html`
    <${Failed} what="Could not load ${what}" error=${state.error} />
    ${canRetry && html`<button class="more" onClick=${state.reload}>Try again</button>`}
    ${state.at ? html`<${Dated} at=${state.at} stale=${isStale(state, now)}>${show(state.data)}<//>` : waiting}
  `;
}

/** Names and values. Those whose name is in `marked` stand out. */
export const Facts = ({ entries, marked }) =>
  html`<dl>
    ${entries.map(([name, value]) => {
      const text = value === undefined ? "–" : valueAsText(value);
      return html`<div>
        <dt>${name}</dt>
        <dd>${marked?.has(name) ? html`<mark>${text}</mark>` : text}</dd>
      </div>`;
    })}
  </dl>`;

/** Each column is its heading, a function of the row, and a class. */
export const Table = ({ columns, rows }) =>
  html`<div class="table">
    <table>
      <thead>
        <tr>
          ${columns.map(([heading, , kind]) => html`<th class=${kind}>${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) =>
            html`<tr>
              ${columns.map(([, cell, kind]) => html`<td class=${kind}>${cell(row)}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;

export const ShowMore = ({ more }) => more && html`<button class="more" onClick=${more}>Show more</button>`;

export function Download({ name, load, children = "Download CSV" }) {
  const action = useAction(async () => {
    const href = URL.createObjectURL(await load());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return html`
    <button type="button" onClick=${action.run}>${action.busy ? "Downloading…" : children}</button>
    <${Failed} what="Could not download ${name}" error=${action.error} />
  `;
}

/** The handler of a form's `submit`, which passes on its fields. */
export const submitted = (use) => (event) => {
  event.preventDefault();
  use(new FormData(event.target));
};
