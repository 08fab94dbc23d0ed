// What is wrong, what to do about it, and where to look.

import * as api from "../core/api.js";
import { duration, machineName, recently } from "../core/format.js";
import { useAction } from "../core/loading.js";
import { link } from "../core/route.js";
import { html } from "../core/ui.js";
import { Failed } from "./basics.js";

const withCommands = (text) => text.split("`").map((part, n) => (n % 2 ? html`<code>${part}</code>` : part));

export const failedLookupsOf = (machine) => link({ page: "lookups", machine, status: "failed" });
export const refusedMessagesOf = (machine) => link({ page: "refused", machine });

function Accept({ machine, onDone }) {
  const question = `End the warnings of ${machineName(machine)}, and take what it identifies now as its usual share?`;
  const action = useAction(() => api.acceptWarnings(machine).then(onDone));
  return html`
    <button onClick=${() => confirm(question) && action.run()}>Accept as normal</button>
    <${Failed} what="Could not accept it" error=${action.error} />
  `;
}

function Problem({ problem: { severity, kind, what, remedy, machine, since }, me, onAccepted }) {
  const isOperator = me.role === "operator";
  const isRefusal = ["refused", "dead_letters"].includes(kind);
  return html`<li class="notice row spread ${severity}">
    <p>
      <strong>${what}</strong>
      ${since && ` Since ${recently(since)}, for ${duration((Date.now() - since) / 1000)}.`}
      <span class="remedy">${withCommands(remedy)}</span>
    </p>
    ${kind === "unidentified" && html`<a class="button" href=${failedLookupsOf(machine)}>Failed lookups</a>`}
    ${isRefusal && isOperator && html`<a class="button" href=${refusedMessagesOf(machine)}>Refused messages</a>`}
    ${since && isOperator && html`<${Accept} machine=${machine} onDone=${onAccepted} />`}
  </li>`;
}

export const Problems = ({ problems, ...rest }) =>
  problems?.length > 0 &&
  html`<ul class="problems" aria-label="Problems">
    ${problems.map((problem) => html`<${Problem} problem=${problem} ...${rest} />`)}
  </ul>`;
