// The totals of a period and their course, from the history.

import * as api from "../core/api.js";
import { count, day, duration, minute, percent } from "../core/format.js";
import { useLoaded } from "../core/loading.js";
import { periodInputs, spanOf } from "../core/period.js";
import { html } from "../core/ui.js";
import { Card, Loaded } from "./basics.js";
import { Chart, Legend } from "./chart.js";
import { Tile, Tiles } from "./tiles.js";

export const REPORT_EVERY_MS = 20_000;
const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;
const BAR_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 10_080];
const MOST_BARS = 62;
const LOOKUPS = [
  ["match", "identified"],
  ["no_match", "not identified"],
];
const FIRST_PASSES = [["stored", "stored"]];

export function trendQuery(route, machine) {
  const span = spanOf(route);
  return { ...span, machine, by: (span.until ?? Date.now()) - span.since > 2 * DAY_MS ? "hour" : "minute" };
}

/** Adds the report's rows up to bars of equal length, with empty ones where nothing happened. */
function barsOf({ since, until, groups }) {
  const lengths = BAR_MINUTES.map((minutes) => minutes * MINUTE_MS);
  const length = lengths.find((each) => (until - since) / each <= MOST_BARS) ?? (until - since) / MOST_BARS;
  const empty = (_, n) => ({ start: since + n * length, stored: 0, lookups: 0, matches: 0 });
  const bars = Array.from({ length: Math.ceil((until - since) / length) }, empty);
  for (const { group, stored, lookups, identified } of groups) {
    const bar = bars[Math.max(Math.floor((Date.parse(group) - since) / length), 0)];
    bar.stored += stored;
    bar.lookups += lookups;
    bar.matches += Math.round(lookups * identified);
  }
  return { bars, each: length === MINUTE_MS ? "a minute" : `in ${duration(length / 1000)}` };
}

function Charts({ report }) {
  const { since, until } = report;
  const { bars, each } = barsOf(report);
  const time = (ms) => (until - since > DAY_MS ? `${day(ms)} ${minute(ms)}` : minute(ms));
  const end = bars.length > 1 ? since + bars.length * (bars[1].start - since) : until;
  const ticks = [since, (since + end) / 2, end].map(time);
  const chart = (title, series, values, options) =>
    html`<${Card} title=${title} tools=${series.length > 1 && html`<${Legend} series=${series} />`}>
      <${Chart}
        title=${title}
        series=${series}
        ticks=${ticks}
        ...${options}
        bars=${bars.map((bar) => ({ label: time(bar.start), values: values(bar) }))}
      />
    <//>`;
  const share = ({ matches, lookups }) => (lookups ? [matches / lookups, 1 - matches / lookups] : []);
  return html`<div class="columns">
    ${chart("Share identified", LOOKUPS, share, { top: 1, format: (value) => percent(value).replace(".0", "") })}
    ${chart(`Lookups ${each}`, LOOKUPS, ({ matches, lookups }) => [matches, lookups - matches])}
    ${chart(`First passes ${each}`, FIRST_PASSES, ({ stored }) => [stored])}
  </div>`;
}

function Totals({ total }) {
  const ofStored = (part) => (total.stored ? `${percent(part / total.stored)} of those stored` : "");
  const after = (seconds) => seconds !== null && `after ${duration(seconds)} on average`;
  return html`<${Tiles}>
    <${Tile} name="Stored" value=${count(total.stored)} note="letters" />
    <${Tile} name="Seen again" value=${count(total.seen_again)} note=${ofStored(total.seen_again)} />
    <${Tile} name="Delivered" value=${count(total.delivered)} note=${after(total.to_delivery_s)} />
    <${Tile} name="Overdue" value=${count(total.overdue)} note="delivered late, or not yet" />
    <${Tile} name="Identified" value=${percent(total.identified)} note="of ${count(total.lookups)} lookups" />
    <${Tile} name="Refused" value=${count(total.refused)} note="messages" />
  <//>`;
}

/** Of one machine, or of all. */
export function Trends({ route, machine }) {
  const report = useLoaded(
    (signal) => api.report(trendQuery(route, machine), signal),
    [...periodInputs(route), machine],
    REPORT_EVERY_MS,
  );
  const show = (data) => html`<${Totals} total=${data.total} /><${Charts} report=${data} />`;
  return html`<section class="stack" aria-label="Totals">
    <${Loaded} state=${report} what="the totals" show=${show} />
  </section>`;
}
