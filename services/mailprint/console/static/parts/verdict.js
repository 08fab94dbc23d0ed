// A decision in words.

import { capitalised, counted, percent } from "../core/format.js";

const WHY = {
  never_seen: "Nothing like it is stored",
  differs: "Other print",
  not_enough: "Too little to tell",
  closed: "A closed letter",
};
const CLOSEST = {
  differs: ["rejected", "Ruled out: other print"],
  not_enough: ["ambiguous", "Not confirmed"],
  closed: ["closed", "Closed letter"],
};

const fitting = (answer) => answer.candidates.filter((candidate) => candidate.fits);
export const whyInBrief = (why) => WHY[why] ?? "Not identified";

/** For a row of a list. */
export function inBrief(answer) {
  if (answer.status === "match") return answer.piece_id;
  if (answer.status === "ambiguous")
    return `${answer.more_fit ? "Over " : ""}${counted(fitting(answer).length, "letter")} fit`;
  if (answer.status === "ranked") return `By ${answer.method}`;
  return answer.reason === "ingest_behind" ? "To be asked again" : whyInBrief(answer.why);
}

export function inASentence(answer) {
  if (answer.status === "no_match") return answer.detail ?? "No open letter is this one.";
  if (answer.status === "ranked") {
    return `These are the most similar letters by ${answer.method}${answer.category ? `, in ${answer.category}` : ""}.`;
  }
  if (answer.status === "ambiguous") {
    const listed = answer.more_fit ? ` Only ${fitting(answer).length} are listed.` : "";
    return `${capitalised(inBrief(answer))}, and the image cannot tell them apart.${listed}`;
  }
  if (answer.decided_by === "tray")
    return `This is ${answer.piece_id}: of the letters that fit, only it was in the tray.`;
  const confidence = percent(answer.confidence);
  return `This is ${answer.piece_id}, with ${confidence} confidence: its print fits, and no other letter's does.`;
}

/** The letters that the decision is about, and the others that were looked at, each with its caption. */
export function lettersOf({ answer, evidence }) {
  function roleOf(id) {
    if (id === answer.piece_id) return ["match", "Matched"];
    if (id === answer.closest) return CLOSEST[answer.why] ?? ["closed", "Closest"];
    if (answer.status === "ranked") return ["ranked", "Similar"];
    return fitting(answer).some((each) => each.piece_id === id) ? ["ambiguous", "Could be"] : null;
  }
  const ids = new Set([answer.closest ?? [], answer.candidates.map((each) => each.piece_id)].flat());
  const letters = [...ids].map((id) => {
    const [tone, role] =
      roleOf(id) ?? (Object.hasOwn(evidence, id) ? ["rejected", "Ruled out"] : ["closed", "Not chosen"]);
    return { id, tone, role, isMain: roleOf(id) !== null };
  });
  return { main: letters.filter((each) => each.isMain), others: letters.filter((each) => !each.isMain) };
}
