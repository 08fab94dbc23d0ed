import { html } from "../core/ui.js";
import { submitted } from "../parts/basics.js";

export const SignIn = ({ session }) =>
  html`<form class="sign-in card stack" onSubmit=${submitted((form) => session.signIn(form.get("token")))}>
    <h2 class="title">Sign in</h2>
    <p class="muted">Open the link that <code>mailprint up</code> printed, or enter the console's token or a desk's.</p>
    <input name="token" type="password" aria-label="Token" autofocus required />
    <button class="primary">Sign in</button>
    ${session.notice && html`<p class="notice fault" role="alert">${session.notice}</p>`}
  </form>`;
