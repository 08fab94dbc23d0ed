// Single figures.

import { count, percent, rate } from "../core/format.js";
import { html } from "../core/ui.js";
import { Dated } from "./basics.js";

export const Tiles = ({ children }) => html`<div class="tiles">${children}</div>`;

/** `part` is what the figure was taken from, if that can go out of date by itself. */
export const Tile = ({ name, value, note, part }) =>
  html`<section class="card tile" role="group" aria-label=${name}>
    <h2>${name}</h2>
    <${Dated} at=${part?.at} stale=${part?.stale}><strong>${value}</strong><span class="muted">${note}</span><//>
  </section>`;

/** Of one machine or of all. */
export const FlowTiles = ({ flow, part }) => html`
  <${Tile}
    name="Identified"
    part=${part}
    value=${percent(flow?.identified)}
    note=${flow && `of ${count(flow.lookups)} in 5 minutes`}
  />
  <${Tile} name="Lookups" part=${part} value=${rate(flow?.lookups_per_s)} note="a second" />
  <${Tile} name="First passes" part=${part} value=${rate(flow?.stored_per_s)} note="a second" />
  <${Tile} name="Refused" part=${part} value=${count(flow?.rejected)} note="messages in 5 minutes" />
`;
