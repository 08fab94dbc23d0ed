// Finds letters, by id or by what is known of them.

import * as api from "../core/api.js";
import { useLoaded } from "../core/loading.js";
import { go, goInstead, link } from "../core/route.js";
import { html, useEffect, useState } from "../core/ui.js";
import { Card, Empty, Failed, submitted } from "../parts/basics.js";
import { localTime, timeOf } from "../parts/filters.js";
import { LetterTable } from "../parts/letter-table.js";

const STATES = {
  "": "any",
  open: "open",
  unseen: "open, not seen again",
  seen: "open, seen again",
  overdue: "overdue",
  closed: "closed",
};
const LONGEST_ID = 128;

/** Where the text of the search box leads. It is an id as it stands, an id without its outer spaces, or KEY=VALUE. */
async function destinationOf(text, signal) {
  for (const id of new Set([text, text.trim()])) {
    if (id && [...id].length <= LONGEST_ID && (await api.journey(id, signal))) return { letter: id };
  }
  const [, key, value] = text.match(/^([^=:]+)[=:](.*)$/) ?? [];
  return key ? { page: "letters", where: `${key.trim()}:${value.trim()}` } : null;
}

function Finding({ text }) {
  const { data, error } = useLoaded((signal) => destinationOf(text, signal), [text]);
  useEffect(() => void (data && goInstead(data)), [data]);
  if (error) return html`<${Failed} what="Could not search for ${text}" error=${error} />`;
  if (data !== null) return html`<${Empty}>Searching…<//>`;
  return html`<p class="notice warning" role="alert">
    No letter has the id “<span class="id">${text}</span>”. To search the metadata, name the key too:
    <code>postcode=01067</code>.
  </p>`;
}

function Conditions({ route }) {
  const given = route.where.map((condition) => condition.split(/:(.*)/s));
  const [pairs, setPairs] = useState(given.length ? given : [[]]);
  function search(form) {
    const values = form.getAll("value");
    const where = form.getAll("key").flatMap((key, n) => (key ? [`${key}:${values[n]}`] : []));
    const [state, machine, tray] = ["state", "machine", "tray"].map((name) => form.get(name) || null);
    go({
      page: "letters",
      where,
      state,
      machine,
      tray,
      since: timeOf(form.get("since")),
      until: timeOf(form.get("until")),
    });
  }
  const field = (label, name, options) =>
    html`<label>${label}<input name=${name} defaultValue=${route[name] ?? ""} ...${options} /></label>`;
  const time = (label, name) => field(label, name, { type: "datetime-local", defaultValue: localTime(route[name]) });
  const requireKey = ({ target }) =>
    (target.closest(".row").querySelector("[name=key]").required = target.value !== "");
  return html`<form class="stack fields" onSubmit=${submitted(search)}>
    ${pairs.map(
      ([key = "", value = ""], n) =>
        html`<div class="row">
          ${field("Metadata key", "key", {
            defaultValue: key,
            placeholder: "postcode",
            pattern: "[^:]*",
            title: "A key without a colon",
          })}
          ${field("Value", "value", { defaultValue: value, placeholder: "01067", onInput: requireKey })}
          ${
            n === pairs.length - 1 &&
            html`<button type="button" onClick=${() => setPairs([...pairs, []])}>Add a key</button>`
          }
        </div>`,
    )}
    <div class="row">
      <label>
        State<select name="state">
          ${Object.entries(STATES).map(
            ([state, text]) => html`<option value=${state} defaultSelected=${state === route.state}>${text}</option>`,
          )}
        </select>
      </label>
      ${field("Machine", "machine", { size: 12 })} ${field("Tray", "tray", { size: 8 })} ${time("Stored from", "since")}
      ${time("Stored until", "until")}
      <button class="primary">Find letters</button>
    </div>
  </form>`;
}

export function Letters({ route }) {
  const { where, state, machine, tray, since, until, find } = route;
  const query = { where, state, machine, tray, since, until };
  return html`
    ${find && html`<${Finding} text=${find} />`}
    <${Card} title="Search"><${Conditions} key=${link(query)} route=${route} /><//>
    ${
      !find &&
      html`<${LetterTable}
        title="Letters"
        query=${query}
        file="letters.csv"
        ifNone="No letter meets these conditions."
      />`
    }
  `;
}
