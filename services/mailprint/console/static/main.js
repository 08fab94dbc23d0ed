// The frame around every page: signing in, the system's health, the menu and the search box.

import { duration } from "./core/format.js";
import { useHealth } from "./core/health.js";
import { currentRoute, go, link, useRoute } from "./core/route.js";
import { useSession } from "./core/session.js";
import { html, render, useEffect, useErrorBoundary } from "./core/ui.js";
import { Credentials } from "./pages/credentials.js";
import { Desk } from "./pages/desk.js";
import { Journey } from "./pages/journey.js";
import { Letters } from "./pages/letters.js";
import { Lookups, tryFile } from "./pages/lookups.js";
import { Machine } from "./pages/machine.js";
import { Overview } from "./pages/overview.js";
import { Refused } from "./pages/refused.js";
import { Reports } from "./pages/reports.js";
import { SignIn } from "./pages/sign-in.js";
import { Empty, Failed, submitted } from "./parts/basics.js";
import { Problems } from "./parts/problems.js";

/** A page is in the menu by its `name`, or else is `under` another. */
const PAGES = new Map([
  ["overview", { Page: Overview, name: "Overview" }],
  ["machine", { Page: Machine, under: "overview" }],
  ["reports", { Page: Reports, name: "Reports" }],
  ["desk", { Page: Desk, name: "Desk" }],
  ["lookups", { Page: Lookups, name: "Lookups" }],
  ["letters", { Page: Letters, name: "Letters" }],
  ["journey", { Page: Journey, under: "letters" }],
  ["refused", { Page: Refused, name: "Refused", role: "operator" }],
  ["credentials", { Page: Credentials, name: "Credentials", role: "operator" }],
]);

function pageOf({ page, letter, lookup }) {
  if (letter) return "journey";
  if (PAGES.has(page) && page !== "journey") return page;
  return lookup ? "lookups" : "overview";
}

function verdictOf({ problems, isCutOff }) {
  if (isCutOff) return ["fault", "No news"];
  if (!problems) return ["closed", "Asking…"];
  if (!problems.length) return ["well", "All is well"];
  return problems[0].severity === "fault" ? ["fault", "Not well"] : ["warning", "Working, with warnings"];
}

const Brand = () =>
  html`<img src="icon.svg" alt="" />
    <h1>Mailprint</h1>`;

function Header({ page, health, session: { me, signOut } }) {
  const [tone, verdict] = verdictOf(health);
  useEffect(() => {
    document.title = `${verdict} · Mailprint`;
    return () => (document.title = "Mailprint");
  }, [verdict]);
  const menu = [...PAGES].filter(([, { name, role = me.role }]) => name && role === me.role);
  const current = PAGES.get(page).under ?? page;
  return html`<header>
    <${Brand} />
    <div class="health">
      <a class="badge ${tone}" href="#"><span role="status">${verdict}</span></a>
      ${health.problems && html`<span class="muted age">${duration(health.ageS)} ago</span>`}
    </div>
    <nav aria-label="Pages">
      ${menu.map(
        ([key, { name }]) => html`<a href=${link({ page: key })} aria-current=${key === current && "page"}>${name}</a>`,
      )}
    </nav>
    <form role="search" onSubmit=${submitted((form) => go({ page: "letters", find: form.get("find") }))}>
      <input name="find" type="search" placeholder="Letter id, or key=value" aria-label="Find a letter" required />
    </form>
    <button title="Signed in as ${me.name}" onClick=${signOut}>Sign out</button>
  </header>`;
}

/** An image can be dropped on any page. */
function useDrop() {
  useEffect(() => {
    document.ondragover = (event) => event.preventDefault();
    document.ondrop = (event) => {
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      tryFile(event.dataTransfer.files[0], currentRoute().page === "lookups" ? currentRoute() : {});
    };
    return () => (document.ondragover = document.ondrop = null);
  }, []);
}

/** A page that breaks must not stop the header from telling the truth. */
function Content({ page, ...props }) {
  const [error] = useErrorBoundary((thrown) => reportError(thrown));
  const { Page, role = props.me.role } = PAGES.get(page);
  if (error) return html`<${Failed} what="This page could not be shown" error=${error} />`;
  return role === props.me.role ? html`<${Page} ...${props} />` : html`<${Empty}>This page is for operators.<//>`;
}

function Console({ route, session }) {
  const health = useHealth();
  const page = pageOf(route);
  const { me, notice } = session;
  useDrop();
  useEffect(() => void scrollTo(0, 0), [page, route.letter, route.lookup, route.file]);
  return html`
    <${Header} page=${page} health=${health} session=${session} />
    <main class="stack">
      ${
        notice &&
        html`<p class="notice warning row spread" role="alert">
          ${notice}<button onClick=${session.dismissNotice}>Dismiss</button>
        </p>`
      }
      <${Problems} problems=${health.problems?.filter(({ severity }) => severity === "fault")} me=${me} />
      <${Content} key=${[page, route.letter].join()} page=${page} route=${route} health=${health} me=${me} />
    </main>
  `;
}

function App() {
  const route = useRoute();
  const session = useSession(route);
  if (session.me) return html`<${Console} key=${session.me.name} route=${route} session=${session} />`;
  return html`
    <header><${Brand} /></header>
    <main>
      ${
        session.me === null
          ? html`<${SignIn} session=${session} />`
          : html`<${Empty}>${session.notice ?? "Signing in…"}<//>`
      }
    </main>
  `;
}

render(html`<${App} />`, document.body);
