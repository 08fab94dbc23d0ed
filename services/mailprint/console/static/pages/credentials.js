// The credentials of sorters and desks.

import * as api from "../core/api.js";
import { moment } from "../core/format.js";
import { useAction, useLoaded } from "../core/loading.js";
import { html, useState } from "../core/ui.js";
import { Card, Download, Empty, Failed, Loaded, MachineLink, Table, submitted } from "../parts/basics.js";

function Issued({ issued: { name, role, token, console_url, amqp_url, exchange, ca_certificate } }) {
  const link = role === "desk" && `${console_url}/#token=${token}`;
  const values = {
    Token: token,
    "Link to sign in": link,
    "HTTP address": console_url,
    "AMQP address": amqp_url,
    Exchange: exchange,
  };
  const field = ([label, value]) =>
    value && html`<label>${label}<input readonly value=${value} onFocus=${({ target }) => target.select()} /></label>`;
  return html`<div class="notice well stack fields" role="status">
    <strong>Copy these to ${name} now. Its token cannot be shown again.</strong>
    ${Object.entries(values).map(field)}
    ${
      ca_certificate &&
      html`<div>
        <${Download} name="mailprint-ca.pem" load=${() => new Blob([ca_certificate])}>
          Download the certificate to trust
        <//>
      </div>`
    }
  </div>`;
}

export function Credentials() {
  const loaded = useLoaded(api.credentials, []);
  const [issued, setIssued] = useState(null);
  const issue = useAction(async (form) => {
    setIssued(await api.issueCredential(form.get("name").trim(), form.get("role")).finally(loaded.reload));
  });
  const revoke = useAction(async (name) => {
    await api.revokeCredential(name).finally(loaded.reload);
    if (name === issued?.name) setIssued(null);
  });
  const askToRevoke = (name) =>
    confirm(`Revoke the credential of ${name}? It stops working at once.`) && revoke.run(name);
  const columns = [
    ["Name", ({ name, role }) => (role === "sorter" ? html`<${MachineLink} name=${name} />` : name)],
    ["Role", ({ role }) => role],
    ["Works over", ({ amqp }) => (amqp ? "HTTP and AMQP" : "HTTP")],
    ["Made", ({ created_at }) => moment(created_at)],
    [
      "Action",
      ({ name }) =>
        html`<button class="danger" aria-label="Revoke ${name}" onClick=${() => askToRevoke(name)}>Revoke</button>`,
      "number",
    ],
  ];
  const show = (rows) =>
    rows.length
      ? html`<${Table} columns=${columns} rows=${rows} />`
      : html`<${Empty}>No machine has a credential of its own yet.<//>`;
  return html`
    <${Card} title="Add a credential">
      <p class="muted">
        A sorter can send letters and lookups in its own name. A desk can search and correct, and cannot erase.
      </p>
      <form class="row fields" onSubmit=${submitted(issue.run)}>
        <label>Name<input name="name" placeholder="sorter-7" maxlength="64" required /></label>
        <label>
          Role<select name="role">
            <option>sorter</option>
            <option>desk</option>
          </select>
        </label>
        <button class="primary" disabled=${issue.busy}>Add</button>
      </form>
      <${Failed} what="Could not add it" error=${issue.error} />
      ${issued && html`<${Issued} issued=${issued} />`}
    <//>
    <${Card} title="Credentials">
      <${Failed} what="Could not revoke it" error=${revoke.error} />
      <${Loaded} state=${loaded} what="the credentials" show=${show} />
    <//>
  `;
}
