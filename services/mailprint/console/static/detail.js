// One lookup with its evidence, or one letter with its journey.

import * as api from "./api.js";
import { badge, empty, facts, html, link, moment, percent, svg } from "./dom.js";

const MOST_PICTURES = 12;
const CANVAS_WIDTH = 900;
const CLOSE_UP_ASPECT = 3.2;

const box = ([x, y, width, height], kind, title, margin) => {
  const place = { x: x - margin, y: y - margin, width: width + 2 * margin, height: height + 2 * margin };
  return svg("rect", { ...place, rx: 8, class: kind }, svg("title", {}, title));
};

/** A part of a picture of ink, with one side ("stored" or "query") of the evidence drawn over it. */
function view(bitmap, scale, [x, y, width, height], evidence, side) {
  const canvas = html("canvas", { width: CANVAS_WIDTH, height: Math.ceil((CANVAS_WIDTH * height) / width) });
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, x / scale, y / scale, width / scale, height / scale, 0, 0, canvas.width, canvas.height);
  const regions = (evidence?.regions ?? []).map((region, n) =>
    box(region[side], `region ${region.state}`, `Region ${n + 1}: ${region.state}, weight ${region.weight ?? "unknown"}`, 8),
  );
  const spots = (evidence?.spots ?? []).map((spot) => box(spot[side], "spot", "The ink differs here", 0));
  const marks = svg("svg", { viewBox: `${x} ${y} ${width} ${height}` }, regions, spots);
  return html("div", { class: side === "query" && evidence?.flipped ? "face flipped" : "face" }, canvas, marks);
}

/** The region that tells most, with some paper around it: one that differs, else the first that fits. */
function closeUp(evidence, side) {
  const inState = (state) => evidence?.regions.find((region) => region.state === state);
  const region = inState("changed") ?? inState("fits");
  if (!region) return null;
  const [x, y, width, height] = region[side];
  const shown = Math.max(region.stored[2] + 80, (region.stored[3] + 40) * CLOSE_UP_ASPECT);
  return [x + (width - shown) / 2, y + (height - shown / CLOSE_UP_ASPECT) / 2, shown, shown / CLOSE_UP_ASPECT];
}

/** The whole face and its close-up. Boxes count `scale` pixels for each one of the picture. */
async function face(blob, evidence, side, scale = 1) {
  const bitmap = await createImageBitmap(blob);
  const parts = [[0, 0, bitmap.width * scale, bitmap.height * scale], closeUp(evidence, side)];
  return parts.filter(Boolean).map((part) => view(bitmap, scale, part, evidence, side));
}

const figure = (picture, ...caption) => html("figure", {}, html("figcaption", {}, caption), picture);

async function queryFigure({ picture, picture_scale }, evidence) {
  if (!picture) return figure(empty("The matcher was too busy to keep this picture."), html("strong", {}, "Query"));
  const blob = new Blob([Uint8Array.from(atob(picture), (char) => char.charCodeAt(0))]);
  const turned = evidence?.flipped && html("span", { class: "muted" }, "turned by 180°");
  return figure(await face(blob, evidence, "query", picture_scale), html("strong", {}, "Query"), turned);
}

async function storedFigure({ piece_id, score }, evidence) {
  const name = html("a", { href: link("letter", piece_id) }, piece_id);
  const caption = [
    html("strong", {}, "Stored"),
    name,
    html("span", { class: "muted" }, `score ${score.toPrecision(3)}`),
  ];
  try {
    const [ink, journey] = await Promise.all([api.ink(piece_id), api.journey(piece_id)]);
    return figure([await face(ink, evidence, "stored"), facts(journey.metadata)], ...caption);
  } catch (error) {
    return figure(empty(error.message), ...caption);
  }
}

function verdict(answer, fitting) {
  if (answer.status === "match") return `This is ${answer.piece_id}, with ${percent(answer.confidence)} confidence.`;
  if (answer.status === "ambiguous") return `${fitting.length} letters fit, and the image cannot tell them apart.`;
  if (answer.status === "no_match") return answer.detail ?? "No open letter is this one.";
  return `The most similar letters by ${answer.method}${answer.category ? `, in ${answer.category}` : ""}.`;
}

function legend() {
  const kinds = { fits: "region fits", changed: "region differs", unseen: "region not seen", spot: "ink differs" };
  return html(
    "div",
    { class: "legend" },
    Object.entries(kinds).map(([kind, text]) => html("span", { class: kind }, text)),
  );
}

export async function lookupView(inspection, source) {
  const { answer, evidence } = inspection;
  const evidenceOf = (candidate) =>
    Object.hasOwn(evidence, candidate?.piece_id) ? evidence[candidate.piece_id] : null;
  const fitting = answer.candidates.filter((candidate) => candidate.fits);
  const pictures = html("div", { class: "pictures" });

  async function show(candidates) {
    const shown = candidates.slice(0, MOST_PICTURES);
    const stored = shown.map((candidate) => storedFigure(candidate, evidenceOf(candidate)));
    pictures.classList.toggle("many", shown.length > 1);
    pictures.replaceChildren(...(await Promise.all([queryFigure(inspection, evidenceOf(shown[0])), ...stored])));
  }

  const together = { ambiguous: fitting, ranked: answer.candidates }[answer.status];
  await show(together ?? answer.candidates.slice(0, 1));
  const choice = (candidate) => html("button", { onclick: () => show([candidate]) }, candidate.piece_id);
  return [
    html("div", { class: "heading" }, badge(answer.status), html("h2", {}, verdict(answer, fitting))),
    html(
      "p",
      { class: "muted" },
      source ?? [answer.machine, moment(answer.captured_at), answer.lookup_id].filter(Boolean).join(" · "),
    ),
    pictures,
    Object.keys(evidence).length > 0 && legend(),
    answer.candidates.length > 1 &&
      html(
        "div",
        { class: "choices" },
        html("span", { class: "muted" }, "Compare with"),
        answer.candidates.map(choice),
      ),
  ];
}

export async function letterView(pieceId, onForget) {
  const [journey, ink] = await Promise.all([api.journey(pieceId), api.ink(pieceId)]);
  const stop = (what, { machine, captured_at }, ...more) =>
    html(
      "li",
      {},
      html("strong", {}, `${what} at ${machine ?? "an unnamed machine"}`),
      html("time", { class: "muted" }, moment(captured_at)),
      more,
    );
  const sighting = (each) =>
    stop("Seen", each, html("a", { href: link("lookup", each.lookup_id) }, `${percent(each.confidence)} confidence`));
  const forget = () => confirm(`Erase ${pieceId} and its journey for good?`) && onForget();
  return [
    html(
      "div",
      { class: "heading" },
      badge(journey.closed ? "closed" : "open"),
      html("h2", {}, `The journey of ${pieceId}`),
      html("button", { class: "danger", onclick: forget }, "Forget this letter"),
    ),
    html(
      "p",
      { class: "muted" },
      `Revision ${journey.revision} · kept until ${moment(journey.expires_at)}`,
      journey.replaced_by && [
        " · replaced by ",
        html("a", { href: link("letter", journey.replaced_by) }, journey.replaced_by),
      ],
    ),
    html(
      "div",
      { class: "pictures" },
      figure([await face(ink), facts(journey.metadata)], html("strong", {}, "Stored ink")),
      html("ol", { class: "journey" }, stop("First pass", journey), journey.sightings.map(sighting)),
    ),
  ];
}
