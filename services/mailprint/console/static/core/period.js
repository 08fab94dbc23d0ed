// The period that a page reports on: one that has a name, or any from `since` until `until`.

const HOUR_MS = 3_600_000;
const SHIFTS_BEGIN = [6, 14, 22];

function timeOfDay(daysAgo, hour = 0) {
  const today = new Date();
  return new Date(today.getFullYear(), today.getMonth(), today.getDate() - daysAgo, hour).getTime();
}

/** The latest first. */
const shiftStarts = () =>
  [2, 1, 0]
    .flatMap((daysAgo) => SHIFTS_BEGIN.map((hour) => timeOfDay(daysAgo, hour)))
    .filter((start) => start <= Date.now())
    .reverse();

export const PERIODS = new Map([
  ["hour", { name: "Last hour", span: () => ({ since: Date.now() - HOUR_MS }) }],
  ["shift", { name: "This shift", span: () => ({ since: shiftStarts()[0] }) }],
  ["last-shift", { name: "Last shift", span: () => ({ since: shiftStarts()[1], until: shiftStarts()[0] }) }],
  ["today", { name: "Today", span: () => ({ since: timeOfDay(0) }) }],
  ["yesterday", { name: "Yesterday", span: () => ({ since: timeOfDay(1), until: timeOfDay(0) }) }],
  ["week", { name: "7 days", span: () => ({ since: timeOfDay(6) }) }],
]);

const timeIn = (text) => (/^\d{1,14}$/.test(text) ? Number(text) : undefined);

/** Null if the route gives times of its own. */
export const periodName = (route) => (timeIn(route.since) ? null : PERIODS.has(route.period) ? route.period : "shift");

/** Without `until`, it runs until now. */
export const spanOf = (route) =>
  PERIODS.get(periodName(route))?.span() ?? { since: timeIn(route.since), until: timeIn(route.until) };

/** What a report has to be loaded anew for. */
export const periodInputs = ({ period, since, until }) => [period, since, until];
