// Making and removing obstacles, zones, lines and routes, and keeping routes in step with their zones.

import { chosenItem, edit, LISTS, store } from "./store.js";

const SHELF_HEIGHT = 1.8;

/** Add to one of the draft's LISTS, and choose the new entry. */
export function addItem(kind, item) {
  store.chosen = { [kind]: store.draft[LISTS[kind]].length };
  edit((draft) => draft[LISTS[kind]].push(item));
}

export const addObstacle = (polygon) =>
  addItem("obstacle", { polygon, height: store.draft.obstacles.findLast((each) => each.height > 0)?.height ?? SHELF_HEIGHT });

function addNamed(kind, shape) {
  const items = store.draft[LISTS[kind]];
  let number = items.length + 1;
  while (items.some(({ name }) => name === `${kind} ${number}`)) number += 1;
  addItem(kind, { name: `${kind} ${number}`, ...shape });
}

export const addZone = (polygon) => addNamed("zone", { polygon });
export const addLine = (points) => addNamed("line", { points });

/** Those who take a route leave at its end, so the first route also lets others arrive. */
export function addRoute(zones) {
  store.chosen = { route: store.draft.routes.length };
  edit((draft) => {
    if (!draft.routes.length && !draft.arrivals) draft.arrivals = 0.1;
    if (draft.behaviour === "random") draft.behaviour = "visitors";
    draft.routes.push({ zones });
  });
}

/** The zone leaves the routes too, and a route that has no two stops left goes with it. */
export function removeZone(draft, index) {
  const [{ name }] = draft.zones.splice(index, 1);
  if (draft.zones.some((zone) => zone.name === name)) return;
  draft.routes = draft.routes.filter((route) => {
    if (!route.zones.includes(name)) return true;
    route.zones = route.zones.filter((stop) => stop !== name);
    return route.zones.length > 1;
  });
}

/** Gives a function that renames the chosen zone's stops, whatever names it passes through. */
export function stopRenamer() {
  const name = chosenItem()?.name;
  const isOwn = store.draft.zones.filter((zone) => zone.name === name).length === 1;
  const stops = store.draft.routes.flatMap(({ zones }, route) =>
    zones.flatMap((stop, index) => (isOwn && stop === name ? [[route, index]] : [])));
  return (to) => stops.forEach(([route, index]) => store.draft.routes[route]?.zones.splice(index, 1, to));
}
