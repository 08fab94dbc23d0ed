// Stacked bars over time.

import { count } from "../core/format.js";
import { html } from "../core/ui.js";

/** The least of 2, 4, 6, 8, 10, 20, 40 and so on that is as high, so that its half is whole. */
function roundTop(highest) {
  const step = 2 * 10 ** Math.max(Math.floor(Math.log10(highest / 1.001)), 0);
  return Math.max(Math.ceil(highest / step), 1) * step;
}

export const Legend = ({ series }) =>
  html`<div class="legend">${series.map(([tone, name]) => html`<span class=${tone}>${name}</span>`)}</div>`;

/** Each of `series` is a tone and a name. Each bar has a `label`, and one of its `values` for each series. */
export function Chart({ title, series, bars, ticks, top, format = count }) {
  top ??= roundTop(Math.max(...bars.map(({ values }) => values.reduce((sum, value) => sum + value, 0))));
  function stack({ label, values }, x) {
    let y = top;
    const parts = values.map((height, n) => {
      y -= height;
      return height > 0 && html`<rect class=${series[n][0]} x=${x + 0.12} y=${y} width="0.76" height=${height} />`;
    });
    const details = values.map((value, n) => `${series[n][1]} ${format(value)}`).join(", ");
    return html`<g>
      <title>${label}: ${details}</title><rect class="column" x=${x} width="1" height=${top} />${parts}
    </g>`;
  }
  return html`<div class="chart">
    <div class="y">${[top, top / 2, 0].map((value) => html`<span>${format(value)}</span>`)}</div>
    <svg viewBox="0 0 ${bars.length} ${top}" preserveAspectRatio="none" role="img" aria-label=${title}>
      <line x2=${bars.length} y1=${top / 2} y2=${top / 2} />
      ${bars.map(stack)}
    </svg>
    <div class="x">${ticks.map((tick) => html`<span>${tick}</span>`)}</div>
  </div>`;
}
