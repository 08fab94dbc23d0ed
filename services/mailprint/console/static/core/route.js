// The address's fragment holds the page and all that is chosen on it, so that Back, reloading and links work.

import { queryOf } from "./http.js";
import { useLayoutEffect, useState } from "./ui.js";

export function currentRoute() {
  const values = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(values), where: values.getAll("where") };
}

export const link = (route) => `#${queryOf(route)}`;
export const go = (route) => location.assign(link(route));
/** Leaves no step for Back. */
export const goInstead = (route) => location.replace(link(route));

export function useRoute() {
  const [route, setRoute] = useState(currentRoute);
  useLayoutEffect(() => {
    const follow = () => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
