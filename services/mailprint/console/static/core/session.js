// Who is signed in. A token comes from the form or from a link's fragment, which no server sees.

import * as api from "./api.js";
import { savedToken } from "./http.js";
import { goInstead } from "./route.js";
import { useEffect, useState } from "./ui.js";

const RETRY_MS = 2000;

/** Null if it is not a token that opens the console. */
async function holderOf(token) {
  if (!/^[!-~]+$/.test(token ?? "")) return null;
  try {
    const holder = await api.me(token);
    return ["operator", "desk"].includes(holder.role) ? holder : null;
  } catch (error) {
    if ([401, 403].includes(error.status)) return null;
    throw error;
  }
}

/** A token that is offered replaces the saved one only once it has proved good. */
async function check(offer) {
  const holder = offer && (await holderOf(offer.token));
  if (holder) {
    savedToken.set(offer.token);
    return { me: holder };
  }
  const me = await holderOf(savedToken.get());
  if (!me) savedToken.clear();
  return { me, notice: offer && offer.ifWrong + (me ? ` You are still signed in as ${me.name}.` : "") };
}

/** `me` is undefined until the console has answered, and null while nobody is signed in. */
export function useSession(route) {
  const [session, setSession] = useState({});
  const [offer, setOffer] = useState(null);

  useEffect(() => {
    if (route.token === undefined) return;
    setOffer({ token: route.token.trim(), ifWrong: "The token in this link is damaged or wrong." });
    goInstead({ ...route, token: null });
  }, [route]);

  useEffect(() => {
    let isWanted = true;
    async function attempt() {
      try {
        const found = await check(offer);
        if (isWanted) setSession(found);
      } catch (error) {
        if (!isWanted) return;
        setSession((before) => ({ me: before.me, notice: `Still trying to sign in: ${error.message}.` }));
        setTimeout(() => isWanted && attempt(), RETRY_MS);
      }
    }
    if (offer || route.token === undefined) attempt();
    return () => (isWanted = false);
  }, [offer]);

  function signOut(notice) {
    savedToken.clear();
    setSession({ me: null, notice });
  }

  useEffect(() => {
    addEventListener("tokenrefused", () => savedToken.get() && signOut("Your token is no longer valid."));
  }, []);

  return {
    ...session,
    signIn: (token) => setOffer({ token: token.trim(), ifWrong: "That is not the token of an operator or a desk." }),
    signOut: () => signOut(),
    dismissNotice: () => setSession({ me: session.me }),
  };
}
