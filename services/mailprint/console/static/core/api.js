// The HTTP API. Ids go into the query: a browser would take "." and ".." out of a path.

import { Failure, call, callForJson, nullIfMissing } from "./http.js";

const LARGEST_FILE = 15 * 2 ** 20;
const LIVE = { patienceMs: 10_000 };
const get = (path, query, options) => callForJson("GET", path, { query, ...options });
const post = (path, json) => callForJson("POST", path, { json });

export const me = (token) => get("me", {}, { token, ...LIVE });
export const overview = () => get("overview", {}, LIVE);
export const acceptWarnings = (machine) => call("DELETE", "warnings", { query: { machine } });

export const recentLookups = (query, signal) => get("lookups", query, { signal, ...LIVE });
export const inspect = (lookup_id, signal) => get("lookup", { lookup_id }, { signal });
export const cases = (query, signal) => get("cases", query, { signal });
export const report = (query, signal) => get("report", query, { signal });
export const findLetters = (query, signal) => get("letters", query, { signal });
export const journey = (piece_id, signal) => get("letter", { piece_id }, { signal }).catch(nullIfMissing);
export const forget = (piece_id) => call("DELETE", "letter", { query: { piece_id } });

export const deadLetters = (signal) => get("dead-letters", {}, { signal });
export const replay = (event_ids) => post("dead-letters/replay", { event_ids });
export const discard = (event_ids) => post("dead-letters/discard", { event_ids });

export const credentials = (signal) => get("credentials", {}, { signal });
export const issueCredential = (name, role) => post("credentials", { name, role });
export const revokeCredential = (name) => call("DELETE", `credentials/${name}`);

export function correct(corrects, piece_id, by) {
  const correction_id = `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  return post("messages/correction", { correction_id, corrects, piece_id, by });
}

export async function lookUp(file, query, signal) {
  if (file.size > LARGEST_FILE) {
    throw new Failure(`it has ${Math.ceil(file.size / 2 ** 20)} MiB, over the limit of 15 MiB`);
  }
  const body = await file.arrayBuffer().catch(() => {
    throw new Failure("it cannot be read: it may be a folder, or have been moved");
  });
  return callForJson("POST", "lookups", { query, body, signal });
}

export async function ink(piece_id, signal) {
  const { headers, content } = await call("GET", "ink", { query: { piece_id }, signal });
  return { content, upsideDown: headers.get("Mailprint-Upside-Down") === "true" };
}

export const reportAsCsv = async (query) =>
  (await call("GET", "report", { query: { ...query, format: "csv" } })).content;

/** All pages, under one line of headings. */
export async function lettersAsCsv(query) {
  const pages = [];
  let after = null;
  do {
    const { headers, content } = await call("GET", "letters", {
      query: { ...query, format: "csv", limit: 1000, after },
    });
    pages.push(pages.length ? (await content.text()).replace(/^.*\r\n/, "") : content);
    after = headers.get("Mailprint-Next");
  } while (after);
  return new Blob(pages, { type: "text/csv" });
}
