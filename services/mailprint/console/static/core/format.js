// Numbers, times and values as text. Times are in the browser's zone.

const ABSENT = "–";
const UNITS = [
  [86_400, "d"],
  [3600, "h"],
  [60, "min"],
];

export const words = (name) => name.replaceAll("_", " ");
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const count = (value) => value?.toLocaleString("en") ?? ABSENT;
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const rate = (value) => value?.toFixed(1) ?? ABSENT;
/** Only all is 100%. */
export const percent = (share) =>
  share == null ? ABSENT : `${(share < 1 ? Math.min(100 * share, 99.9) : 100).toFixed(1)}%`;
export const machineName = (name) => name || "(no name)";
export const valueAsText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");
export const minute = (ms) => new Date(ms).toLocaleTimeString("en-GB", { timeStyle: "short" });
export const day = (ms) => new Date(ms).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
export const moment = (ms) => new Date(ms).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
/** With its day, unless that is today. */
export const recently = (ms) =>
  new Date(ms).toDateString() === new Date().toDateString() ? clock(ms) : `${day(ms)} ${minute(ms)}`;

export function duration(seconds) {
  if (seconds == null) return ABSENT;
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(Math.max(seconds, 0) / size)} ${unit}`;
}
