// The live part of the page: health, rates, machines and the list of recent lookups.

import { $, badge, clock, count, empty, html, link, percent, rate, svg, words } from "./dom.js";

const STACKED = ["match", "ambiguous", "no_match", "rejected"];

export function showProblems(problems) {
  const worst = problems[0]?.severity ?? "well";
  const health = $("#health");
  health.textContent = { well: "All is well", warning: "Working, with warnings", fault: "Not well" }[worst];
  health.className = `badge ${worst}`;
  health.hidden = false;
  const item = ({ severity, what, remedy }) => html("li", { class: severity }, html("strong", {}, what), " ", remedy);
  $("#problems").replaceChildren(...problems.map(item));
}

function outlook({ limit_bytes, full_in_s }) {
  if (!limit_bytes) return "no limit is set";
  if (full_in_s === null) return "will not fill at this rate";
  return full_in_s ? `full in ${(full_in_s / 3600).toFixed(1)} hours at this rate` : "full";
}

function tiles({ activity, queues, store }) {
  const total = activity?.total;
  const { "mailprint.dead": dead, ...waiting } = queues ?? {};
  const backlog = queues && Object.values(waiting).reduce((sum, each) => sum + each, 0);
  return [
    ["Identified", percent(total?.identified), `of ${count(total?.decisions)} lookups in 5 minutes`],
    ["Lookups", rate(total?.lookups_per_s), "a second"],
    ["First passes", rate(total?.stored_per_s), "a second"],
    ["Backlog", count(backlog), `waiting; ${count(dead)} dead letters`],
    ["Letters", count(store?.letters), "in the index"],
    ["Store", store ? `${count(Math.round(store.used_bytes / 1e6))} MB` : "–", store ? outlook(store) : ""],
  ].map(([name, value, note]) =>
    html(
      "div",
      { class: "card" },
      html("h2", {}, name),
      html("strong", {}, value),
      html("span", { class: "muted" }, note),
    ),
  );
}

function chart(timeline) {
  const heights = timeline.map(({ per_s }) => STACKED.map((status) => per_s[`lookup.${status}`] ?? 0));
  const top = 5 * Math.ceil(Math.max(1, ...heights.map((parts) => parts.reduce((a, b) => a + b))) / 5);
  const bars = heights.flatMap((parts, x) => {
    let y = top;
    return parts.map((height, n) => {
      y -= height;
      const title = svg("title", {}, `${clock(timeline[x].start_ms)}: ${rate(height)} ${words(STACKED[n])}`);
      return svg("rect", { class: STACKED[n], x: x + 0.12, y, width: 0.76, height }, title);
    });
  });
  const box = { viewBox: `0 0 ${timeline.length} ${top}`, preserveAspectRatio: "none" };
  return [
    html("div", { class: "y muted" }, html("span", {}, top), html("span", {}, 0)),
    svg("svg", { ...box, role: "img", "aria-label": "Lookups a second in the last five minutes" }, bars),
    html("div", { class: "x muted" }, html("span", {}, "5 minutes ago"), html("span", {}, "now")),
  ];
}

function machineRow([name, flow]) {
  const share = flow.identified !== null && html("progress", { value: flow.identified, "aria-label": "Identified" });
  return html(
    "tr",
    {},
    html("td", {}, name),
    html("td", {}, rate(flow.stored_per_s)),
    html("td", {}, rate(flow.lookups_per_s)),
    html("td", {}, share, percent(flow.identified)),
  );
}

export function showOverview(overview) {
  showProblems(overview.problems);
  $("#tiles").replaceChildren(...tiles(overview));
  if (!overview.activity) return;
  $("#chart").replaceChildren(...chart(overview.activity.timeline));
  $("#machines tbody").replaceChildren(...Object.entries(overview.activity.machines).map(machineRow));
}

function recentRow(answer) {
  const fitting = answer.candidates.filter((candidate) => candidate.fits).length;
  const outcome = answer.piece_id ?? (fitting ? `${fitting} letters fit` : words(answer.reason ?? answer.method));
  return html(
    "a",
    { href: link("lookup", answer.lookup_id) },
    html("time", { class: "muted" }, clock(answer.captured_at)),
    badge(answer.status),
    html("span", {}, outcome),
    html("span", { class: "muted" }, answer.machine),
  );
}

export function markChosenLookup() {
  for (const row of document.querySelectorAll("#recent a")) row.ariaCurrent = row.hash === location.hash;
}

export function showRecent(answers) {
  $("#recent").replaceChildren(...(answers.length ? answers.map(recentRow) : [empty("None yet.")]));
  markChosenLookup();
}
