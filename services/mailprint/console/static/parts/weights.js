// The weights that made a decision on one letter.

import { counted, percent, words } from "../core/format.js";
import { html } from "../core/ui.js";
import { Table } from "./basics.js";

const STATES = { fits: "fits", changed: "differs", unseen: "is not seen" };
const SUFFIX = "_weight";
const FULL_BAR = 5;

/** Each region's weight, and whichever others the evidence has. */
function weightsOf(evidence) {
  const regions = evidence.regions.map(({ state, weight, similarity }, n) => ({
    name: `Region ${n + 1} ${STATES[state]}`,
    tone: state,
    weight,
    similarity,
  }));
  const others = Object.entries(evidence)
    .filter(([name]) => name.endsWith(SUFFIX))
    .map(([name, weight]) => ({
      name: `Whole letter: ${words(name.slice(0, -SUFFIX.length))}`,
      tone: "changed",
      weight,
    }));
  return [...regions, ...others].filter(({ weight }) => weight != null);
}

const DoubtBar = ({ weight, tone }) =>
  html`<span class="meter ${tone}"><span style=${{ width: `${Math.min(-weight / FULL_BAR, 1) * 100}%` }} /></span>`;

const COLUMNS = [
  ["Part", (row) => row.name],
  ["Ink alike", (row) => percent(row.similarity), "number"],
  [
    "Weight",
    (row) =>
      row.weight
        .toFixed(2)
        .replace(/^-0\.00/, "0.00")
        .replace("-", "−"),
    "number",
  ],
  ["Doubt", DoubtBar, "wide"],
];

export function Weights({ id, evidence }) {
  const weights = evidence ? weightsOf(evidence) : [];
  if (!weights.length) return html`<p class="muted">There are no weights for <span class="id">${id}</span>.</p>`;
  const fitting = evidence.regions.filter((region) => region.state === "fits").length;
  const spots = evidence.spots.length > 0 && `, and the ink differs in ${counted(evidence.spots.length, "spot")}`;
  const chance = evidence.log_odds != null && percent(1 / (1 + Math.exp(-evidence.log_odds)));
  return html`<section class="weights stack" aria-label="Weights">
    <h3>How <span class="id">${id}</span> was weighed</h3>
    <p>
      Of ${counted(evidence.regions.length, "region")} compared, ${fitting} ${fitting === 1 ? "fits" : "fit"}${spots}.
      ${chance && ` Leaving other stored letters aside, the chance that it is this letter is ${chance}.`}
    </p>
    <${Table} columns=${COLUMNS} rows=${weights} />
    <p class="muted">The weights add up. A weight of 0 is no doubt, and each −0.7 halves the chance.</p>
  </section>`;
}
