// One letter, and all that happened to it.

import * as api from "../core/api.js";
import { machineName, moment, percent } from "../core/format.js";
import { useAction, useLoaded } from "../core/loading.js";
import { link } from "../core/route.js";
import { html } from "../core/ui.js";
import { Badge, Card, Empty, Facts, Failed, Loaded, MachineLink } from "../parts/basics.js";
import { Face, ViewTools, useInk, useView } from "../parts/face.js";

const EVERY_MS = 5000;

function changesIn({ metadata, changes, tray, due, closed }) {
  const others = { tray, due: due && moment(due), reopened: closed === false ? "yes" : undefined };
  const set = Object.entries(changes ?? {}).map(([key, value]) => [key, value ?? "(removed)"]);
  return [
    ...Object.entries(metadata ?? {}),
    ...set,
    ...Object.entries(others).filter(([, value]) => value !== undefined),
  ];
}

/** A step's tone, its title and its facts. */
function describe({ kind, piece_id, details }, journey) {
  switch (kind) {
    case "fed":
      return ["stored", details.replaces ? `Fed again, as ${piece_id}` : "First pass", changesIn(details)];
    case "sighted": {
      const stands = journey.sightings.some((each) => each.lookup_id === details.lookup_id);
      const how = details.decided_by === "tray" ? ["told by", "its tray"] : ["confidence", percent(details.confidence)];
      return stands ? ["match", "Seen", [how]] : ["closed", "Seen, and later retracted", [how]];
    }
    case "one_of_several":
      return ["ambiguous", `Perhaps seen, as one of ${details.letters} letters`, []];
    case "corrected": {
      const title = journey.feeds.includes(details.to) ? "A lookup was assigned to it" : "A lookup was taken from it";
      return ["stored", title, Object.entries({ by: details.by, note: details.note }).filter(([, value]) => value)];
    }
    case "delivered":
      return ["match", "Delivered", changesIn(details)];
    case "separated":
      return ["stored", "Separated from its earlier feed", changesIn(details)];
    case "returned":
      return ["ambiguous", "Seen after its delivery", []];
    case "overdue":
      return ["overdue", "Became overdue", []];
    default:
      return ["stored", "Changed", changesIn(details)];
  }
}

/** Without the history, only the first pass and the sightings are known. */
function stepsOf(journey) {
  if (journey.steps?.length) return journey.steps;
  const step = (kind, from, details) => ({ kind, at: from.captured_at, machine: from.machine, details });
  return [step("fed", journey, {}), ...journey.sightings.map((each) => step("sighted", each, each))];
}

function Step({ step, journey }) {
  const [tone, title, facts] = describe(step, journey);
  const lookup = step.details.lookup_id ?? step.details.corrects;
  return html`<li class=${tone}>
    <strong class="id">${title}</strong>
    <span class="muted">
      ${moment(step.at)}${step.machine && html` · <${MachineLink} name=${step.machine} />`}
      ${lookup && html` · <a href=${link({ lookup })}>the lookup</a>`}
    </span>
    ${facts.length > 0 && html`<${Facts} entries=${facts} />`}
  </li>`;
}

function StoredInk({ id }) {
  const { data, error } = useInk(id);
  const view = useView();
  if (error)
    return html`<${Empty}>${error.status === 404 ? "Its ink is no longer kept" : `No picture: ${error.message}`}.<//>`;
  return (
    data &&
    html`<${ViewTools} view=${view} /><${Face}
        picture=${data}
        upsideDown=${data.upsideDown}
        view=${view}
        label="The ink of ${id}"
      />`
  );
}

function stateOf({ closed, due, sightings }) {
  if (closed) return "closed";
  return due && due < Date.now() ? "overdue" : sightings.length ? "seen" : "unseen";
}

function particularsOf({ feeds, tray, due, category, machine, expires_at }) {
  const particulars = {
    ids: feeds.length > 1 && feeds.join(", "),
    "stored by": machineName(machine),
    tray,
    category,
    due: due && moment(due),
    "can be matched until": moment(expires_at),
  };
  return Object.entries(particulars).filter(([, value]) => value);
}

/** Give it the letter's id as its key. */
export function Journey({ route: { letter: id }, me }) {
  const loaded = useLoaded((signal) => api.journey(id, signal), [id], EVERY_MS);
  const forget = useAction(() => api.forget(id));
  if (forget.result) return html`<p class="notice well" role="status"><span class="id">${id}</span> is forgotten.</p>`;
  const askToForget = () => confirm(`Erase ${id} and its journey for good?`) && forget.run();
  const show = (journey) => html`
    <div class="heading">
      <${Badge} tone=${stateOf(journey)} />
      <h2 class="title">The journey of <span class="id">${id}</span></h2>
      ${
        me.role === "operator" &&
        html`<button class="danger" disabled=${forget.busy} onClick=${askToForget}>Forget this letter</button>`
      }
    </div>
    <div class="columns">
      <${Card} title="Letter">
        <${StoredInk} id=${journey.replaced_by ?? id} />
        <${Facts} entries=${particularsOf(journey)} />
        <h3>Metadata</h3>
        ${
          Object.keys(journey.metadata).length
            ? html`<${Facts} entries=${Object.entries(journey.metadata)} />`
            : html`<p class="muted">It has none.</p>`
        }
      <//>
      <${Card} title="Steps">
        ${
          !journey.steps &&
          html`<p class="notice warning">The history does not answer, so only the passes are shown.</p>`
        }
        <ol class="journey">
          ${stepsOf(journey).map((step) => html`<${Step} step=${step} journey=${journey} />`)}
        </ol>
      <//>
    </div>
  `;
  const missing = html`<${Empty}>
    No letter has the id “<span class="id">${id}</span>”. It was never stored, has expired or was forgotten.
  <//>`;
  return html`
    ${
      forget.error &&
      html`<div class="stack">
        <${Failed} what="The erasure of ${id} did not finish" error=${forget.error} />
        <button class="more" onClick=${forget.run}>Try again</button>
      </div>`
    }
    <${Loaded} state=${loaded} what="the journey of ${id}" show=${(journey) => (journey ? show(journey) : missing)} />
  `;
}
