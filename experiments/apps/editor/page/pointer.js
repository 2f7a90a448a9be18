// What the mouse does on the map.

import { ask } from "./dom.js";
import {
  addCamera, bearing, clamp, closed, cornersOf, distance, middleOf, moveChosen, outlineOf, reshapeChosen, roundLength, tidy, towards,
} from "./edits.js";
import { pickEnd, toggleLink } from "./links.js";
import { draw, map, pen, planBounds, positionOf, toGround, view } from "./map.js";
import { numberOr } from "./numbers.js";
import { addLine, addObstacle, addRoute, addZone } from "./site.js";
import { changed, chosenCamera, chosenLine, edit, isSame, newGesture, store } from "./store.js";

const SNAP_PIXELS = 8, CLICK_PIXELS = 3, SMALLEST_RECTANGLE = 6;
const OUTLINES = { obstacle: addObstacle, zone: addZone };

let drag = null; // what moving the pointer does, while its button is down
let release = null; // what letting go of the button then does
let pressedAt = null; // until it has moved more than a click does

export const usesPen = (tool = store.tool) => !["select", "camera", "link"].includes(tool);

function groundAt(event) {
  const box = map.getBoundingClientRect();
  return toGround([event.clientX - box.left, event.clientY - box.top]);
}

const toGrid = (length) => {
  const grid = roundLength(4 / view.scale);
  return tidy(Math.round(length / grid) * grid);
};

/** Onto a near corner, or else a near wall or edge, or else a fine grid. Alt turns this off. */
function snap(point, event, skipped = chosenLine() ?? store.draft.walls[pennedWall()]) {
  if (event.altKey) return point.map(tidy);
  const onGrid = point.map(toGrid);
  const lines = [
    ...store.draft.walls.filter((wall) => Array.isArray(wall) && wall !== skipped),
    ...store.draft.obstacles.map(cornersOf).filter((corners) => corners !== skipped).map(closed),
    ...store.state.picture.plan,
    outlineOf(store.state.picture.bounds),
  ];
  const feet = lines.flatMap((line) => line.slice(1).map((end, index) => foot(onGrid, line[index], end)));
  for (const places of [[...lines.flat(), ...pen.points], feet]) {
    const near = places.filter((place) => distance(place, point) * view.scale < SNAP_PIXELS);
    if (near.length) return [...near.sort((a, b) => distance(a, point) - distance(b, point))[0]];
  }
  return onGrid;
}

function foot([x, y], [ax, ay], [bx, by]) {
  const t = clamp(((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / (distance([ax, ay], [bx, by]) ** 2 || 1), 0, 1);
  return [tidy(ax + t * (bx - ax)), tidy(ay + t * (by - ay))];
}

const RESHAPES = {
  heading: (keys, at) => ({ heading: bearing(Math.round(towards(keys.position, at))) }),
  depth: (keys, at) => ({ ...RESHAPES.heading(keys, at), depth: Math.max(toGrid(distance(keys.position, at)), 0.01) }),
  angle: (keys, at) => {
    const off = bearing(towards(keys.position, at) - keys.heading);
    return { angle: clamp(Math.round(2 * Math.min(off, 360 - off)), 1, keys.widest) };
  },
};

function beginDrag(event) {
  const { grip, cameraId, ...shape } = event.target.closest("[data-grip],[data-camera-id],[data-wall],[data-obstacle],[data-zone],[data-line]")?.dataset ?? {};
  const [kind, number] = cameraId ? ["camera", cameraId] : Object.entries(shape)[0] ?? [];
  const pressed = kind ? { [kind]: Number(number) } : null;
  const gesture = newGesture(), start = groundAt(event);
  const reshape = (name) => (at) => reshapeChosen((keys) => RESHAPES[name](keys, at), gesture);
  if (store.tool === "camera") {
    addCamera(snap(start, event, null), gesture);
    changed({ tool: "select" });
    return reshape("heading");
  }
  if (grip in RESHAPES) return reshape(grip);
  if (grip) return dragCorner(Number(grip), gesture);
  if (kind === "zone" && !isSame(pressed, store.chosen)) { // zones may cover the map, which must still pan
    release = () => pressedAt && changed({ chosen: pressed });
  } else if (pressed) {
    changed({ chosen: pressed });
    const anchor = () => (cameraId ? positionOf(chosenCamera()) : chosenLine()[0]);
    const offset = anchor().map((value, axis) => value - start[axis]);
    let last = anchor();
    return (at, move) => {
      const to = snap([at[0] + offset[0], at[1] + offset[1]], move);
      moveChosen(to[0] - last[0], to[1] - last[1], gesture);
      last = to;
    };
  }
  return beginPan(start);
}

/** A press on a camera picks an end of a link, and so does a drag from it to another. */
function beginLink(event) {
  const cameraAt = ({ clientX, clientY }) => document.elementFromPoint(clientX, clientY)?.closest("[data-camera-id]")?.dataset.cameraId;
  const { link } = event.target.dataset, pressed = cameraAt(event);
  if (!pressed) {
    if (link && pen.from === null) release = () => pressedAt && toggleLink(link.split(",").map(Number));
    pen.from = null;
    return beginPan(groundAt(event));
  }
  let over;
  pickEnd(Number(pressed));
  release = () => pen.from !== null && over && over !== pressed && pickEnd(Number(over));
  return (_, move) => (over = cameraAt(move));
}

function beginPan(start) {
  changed({ chosen: null });
  return (at) => {
    Object.assign(view, { x: view.x + start[0] - at[0], y: view.y + start[1] - at[1], isFitted: false });
    draw();
  };
}

/** The two ends of a building's outline move together. */
function dragCorner(corner, gesture) {
  const line = chosenLine();
  const corners = [...line.keys()].filter((index) => distance(line[index], line[corner]) === 0);
  return (at, move) => {
    if (!chosenLine()) return;
    const to = snap(at, move);
    edit(() => corners.forEach((index) => (chosenLine()[index] = to)), gesture);
  };
}

/** Dragging from an outline's first corner draws a rectangle. */
function dragRectangle([x, y]) {
  release = () => pen.points.length === 4 && finishLine();
  return (at, move) => {
    pen.points = [];
    const [u, v] = snap(at, move), isWide = Math.min(Math.abs(u - x), Math.abs(v - y)) * view.scale >= SMALLEST_RECTANGLE;
    pen.points = isWide ? [[x, y], [u, y], [u, v], [x, v]] : [[x, y]];
  };
}

/** The index in the draft of the wall that is being drawn, or -1. */
const pennedWall = () => (store.tool === "wall" ? store.draft.walls.findLastIndex((wall) => isSame(wall, pen.points)) : -1);

/** A wall is in the draft from its second corner on, so it is saved and kept like any edit. */
function setPoints(points) {
  const index = pennedWall(), wall = points.length > 1 ? [structuredClone(points)] : [];
  if (!pen.points.length) pen.gesture = newGesture();
  [pen.points, pen.stops] = [points, pen.stops.slice(0, points.length)];
  if (store.tool === "wall" && (index >= 0 || wall.length)) {
    edit(({ walls }) => (index < 0 ? walls.push(...wall) : walls.splice(index, 1, ...wall)), pen.gesture);
  }
  changed({ chosen: null });
}

function addPoint(event) {
  const point = store.tool === "scale" ? groundAt(event) : snap(groundAt(event), event);
  const isAt = (other) => other && distance(other, point) === 0;
  if (isAt(pen.points.at(-1))) return finishLine();
  setPoints([...pen.points, point]);
  if (store.tool === "scale" && pen.points.length === 2) return setScale(distance(...pen.points));
  if (pen.points.length > 3 && isAt(pen.points[0])) finishLine();
}

/** A second click on a route's last zone ends it. */
function addStop(event) {
  const zone = store.draft.zones[document.elementsFromPoint(event.clientX, event.clientY).find((each) => each.dataset.zone)?.dataset.zone];
  if (!zone) return;
  if (zone.name === pen.stops.at(-1)) return pen.stops.length > 1 && finishLine();
  pen.stops.push(zone.name);
  setPoints([...pen.points, middleOf(zone.polygon)]);
}

export const removePoint = () => setPoints(pen.points.slice(0, -1));
export const discardLine = () => setPoints([]);

export function finishLine() {
  const wall = pennedWall(), { points, stops } = pen, { tool } = store;
  const corners = isSame(points[0], points.at(-1)) ? points.slice(0, -1) : points;
  [pen.points, pen.stops] = [[], []];
  if (tool in OUTLINES && corners.length > 2) OUTLINES[tool](corners);
  else if (tool === "line" && points.length > 1) addLine(points);
  else if (tool === "route" && stops.length > 1) addRoute(stops);
  changed(wall < 0 ? {} : { chosen: { wall } });
}

async function setScale(shown) {
  const question = { title: "Set the scale", text: "How many metres apart are those two points?", yes: "Set" };
  const problem = "Give a number above 0, such as 1200.5, with no commas between thousands.";
  let typed = await ask({ ...question, answer: "" });
  const metres = () => numberOr(typed);
  while (typed !== null && !(Number.isFinite(metres()) && metres() > 0)) {
    typed = await ask({ ...question, answer: typed, problem });
  }
  if (typed !== null && planBounds()) {
    edit(({ backdrop }) => (backdrop.width = tidy((backdrop.width * metres()) / shown)));
  }
  chooseTool("select");
}

/** `from` is the camera at which the link tool begins a link. */
export function chooseTool(tool, from = null) {
  finishLine();
  [pen.from, pen.tip] = [from, null];
  if (tool === "link") map.focus({ focusVisible: false }); // so that Enter presses no button
  changed(usesPen(tool) ? { tool, chosen: null } : { tool });
}

map.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !store.state) return;
  event.preventDefault();
  map.focus({ focusVisible: false });
  if (store.tool === "route") return addStop(event);
  if (usesPen()) addPoint(event);
  if (usesPen() && !(store.tool in OUTLINES && pen.points.length === 1)) return;
  pressedAt = [event.clientX, event.clientY];
  drag = usesPen() ? dragRectangle(pen.points[0]) : store.tool === "link" ? beginLink(event) : beginDrag(event);
  map.setPointerCapture(event.pointerId);
});

map.addEventListener("pointermove", (event) => {
  if (pressedAt && distance(pressedAt, [event.clientX, event.clientY]) > CLICK_PIXELS) pressedAt = null;
  if (drag && !pressedAt) drag(groundAt(event), event);
  pen.tip = pen.points.length && !drag ? snap(groundAt(event), event) : null;
  if (pen.from !== null) pen.tip = groundAt(event);
  if (pen.points.length || pen.from !== null) draw();
});

map.addEventListener("lostpointercapture", () => {
  release?.();
  [drag, release] = [null, null];
});

map.addEventListener("wheel", (event) => {
  event.preventDefault();
  const [x, y] = groundAt(event), zoom = Math.exp(-clamp(event.deltaY, -200, 200) / 500);
  Object.assign(view, { x: x + (view.x - x) / zoom, y: y + (view.y - y) / zoom, isFitted: false });
  view.scale *= zoom;
  draw();
}, { passive: false });
