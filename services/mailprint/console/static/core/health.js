// The overview, with the last figures of a server that has stopped answering, and the age of each.

import * as api from "./api.js";
import { duration } from "./format.js";
import { isStale, useLoaded, useNow } from "./loading.js";
import { useRef } from "./ui.js";

const EVERY_MS = 2000;
const PARTS = ["activity", "store", "queues"];

function silence({ data, error }, ageS) {
  const cause = error?.message ?? "the console does not answer";
  // The console cannot check a desk's token without Redis, and says so.
  const remedy = error?.status
    ? "Tell an operator."
    : `Check this computer's network. ${data?.if_the_console_stops ?? ""}`;
  return { severity: "fault", what: `There has been no news for ${duration(ageS)}: ${cause}.`, remedy };
}

/** Each part is `{ value, at, stale }`, or absent if it has never come. `problems` is absent until there is news. */
export function useHealth() {
  const lastKnown = useRef({}).current;
  const openedAt = useRef(Date.now()).current;
  async function load() {
    const overview = await api.overview();
    for (const name of PARTS) if (overview[name]) lastKnown[name] = { value: overview[name], at: Date.now() };
    return overview;
  }
  const loaded = { at: openedAt, ...useLoaded(load, [], EVERY_MS) };
  const now = useNow();
  const overview = loaded.data;
  const isCutOff = isStale(loaded, now);
  const ageS = (now - loaded.at) / 1000;
  const parts = Object.entries(lastKnown).map(([name, part]) => [
    name,
    { ...part, stale: isCutOff || !overview?.[name] },
  ]);
  return {
    ...Object.fromEntries(parts),
    problems: isCutOff ? [silence(loaded, ageS)] : overview?.problems,
    isCutOff,
    ageS,
    sendingMail: overview?.sending_mail,
    reload: loaded.reload,
  };
}

/** The names of the machines, the worst first. */
export const machinesOf = (health) => health.activity?.value.worst_first ?? [];
