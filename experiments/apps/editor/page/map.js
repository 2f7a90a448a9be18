// Drawing the map, in pixels. The ground that is seen comes from the server.

import { $, svg } from "./dom.js";
import { boxOf, centre, closed, cornersOf, hasOptics, isPoint, middleOf, outlineOf, poseOf, roundLength } from "./edits.js";
import { chosenCamera, chosenLine, hasProblem, isSettled, store } from "./store.js";

const TRAIL_FRAMES = 30, MOST_NAMES = 40, TURN_HANDLE = 56, LETTER_WIDTH = 6, MOST_ARROWS = 200;
const CLOSE_SCALE = 10; // pixels per metre from which even many cameras are drawn in full

export const map = $("#map");
export const view = { x: 0, y: 0, scale: 1, isFitted: true }; // its middle, and pixels per metre
export const pen = { points: [], stops: [], tip: null, gesture: null, from: null }; // a line, route or link that is being drawn
export const plan = new Image();
const planImage = svg("image", { preserveAspectRatio: "none" });
const below = svg("g"), layers = svg("g");
map.append(planImage, below, layers);
let drawnBelow = []; // what the ground was last drawn from. It is most of a large map

let size = [1, 1];
export const toScreen = ([x, y]) => [size[0] / 2 + (x - view.x) * view.scale, size[1] / 2 - (y - view.y) * view.scale];
export const toGround = ([u, v]) => [view.x + (u - size[0] / 2) / view.scale, view.y - (v - size[1] / 2) / view.scale];

const line = (points) => `M${points.map((point) => toScreen(point).map((n) => n.toFixed(1))).join("L")}`;
const path = (kind, lines, more = {}) => svg("path", { class: kind, d: lines.map(line).join(""), ...more });
const handle = (point, grip) => {
  const [cx, cy] = toScreen(point);
  return svg("circle", { class: "handle", cx, cy, r: 6, "data-grip": grip });
};
const flags = (flagged) => Object.keys(flagged).filter((name) => flagged[name]).join(" ");
export const positionOf = ({ id, keys }) =>
  isPoint(keys.position) ? keys.position : store.state.picture.cameras[id]?.position ?? centre();

export function draw() {
  size = [map.clientWidth, map.clientHeight];
  const [x0, y0, x1, y1] = store.state.picture.bounds;
  if (view.isFitted) {
    [view.x, view.y] = centre();
    view.scale = Math.max(Math.min((size[0] - 130) / (x1 - x0), (size[1] - 190) / (y1 - y0)), 1e-9);
  }
  map.classList.toggle("drawing", store.tool !== "select");
  const isOverPlan = drawPlan();
  const sources = [store.state.picture, store.chosen?.camera, store.frames, isOverPlan, view.x, view.y, view.scale, ...size];
  if (sources.some((source, index) => source !== drawnBelow[index])) below.replaceChildren(ground(isOverPlan));
  drawnBelow = sources;
  layers.replaceChildren(
    outlines("zone", store.draft.zones, ({ name }) => name),
    outlines("obstacle", store.draft.obstacles, ({ height }) => `${height} m`), ...walls(), ...countingLines(), links(), route(), ...penLine(),
    losses(), replay(), ...cameras(), ...handles(), ...ruler());
}

/** The floor plan's bounds, if there is one to show. */
export function planBounds() {
  const { origin, width } = store.draft.backdrop ?? {};
  if (!(store.state.imageVersion && plan.naturalWidth && isPoint(origin) && width > 0)) return null;
  return [...origin, origin[0] + width, origin[1] + (width * plan.naturalHeight) / plan.naturalWidth];
}

function drawPlan() {
  const source = store.state.imageVersion ? `api/plan.png?${store.state.imageVersion}` : null;
  if (source && plan.getAttribute("src") !== source) planImage.setAttribute("href", (plan.src = source));
  const bounds = planBounds();
  planImage.style.display = bounds ? "" : "none";
  if (bounds) {
    const [x, y] = toScreen([bounds[0], bounds[3]]), [right, bottom] = toScreen([bounds[2], bounds[1]]);
    Object.entries({ x, y, width: right - x, height: bottom - y }).forEach((pair) => planImage.setAttribute(...pair));
  }
  return Boolean(bounds);
}

function ground(isOverPlan) {
  const { bounds, floor, seen, cameras, plan: planned } = store.state.picture;
  const chosen = cameras[store.chosen?.camera];
  return svg("g", { class: "passive" },
    svg("g", { class: isOverPlan || store.frames ? "faint" : "" },
      path("built", [outlineOf(bounds)]),
      path("floor", floor),
      ...(store.frames?.cameras ? [floor] : seen).map((rings, index) => path(`seen seen${index + 1}`, rings))),
    ...Object.entries(store.frames?.cameras ? {} : cameras).map(([id, camera]) =>
      path(flags({ view: true, chosen: Number(id) === store.chosen?.camera }), camera.view)),
    path("covered", chosen?.covered ?? chosen?.view ?? []),
    path("planned", planned));
}

/** The links, a ring around each camera that is cut off, and the link that is being drawn. */
function links() {
  const places = new Map(store.draft.cameras.map((camera) => [camera.id, positionOf(camera)]));
  const { links: pairs, cutOff } = store.state.picture, isLinking = store.tool === "link";
  const drawn = pairs.filter((ends) => ends.every((id) => places.has(id))), lineOf = (ends) => ends.map((id) => places.get(id));
  const pending = [places.get(pen.from), pen.tip ?? places.get(store.chosen?.camera)];
  return svg("g", { class: isLinking ? "linking" : "passive" },
    path("link passive", drawn.map(lineOf)),
    ...(isLinking ? drawn.map((ends) => path("grip", [lineOf(ends)], { "data-link": ends })) : []),
    path("link pending passive", pending.every(Boolean) ? [pending] : []),
    ...cutOff.filter((id) => places.has(id)).map((id) =>
      svg("circle", { class: "cut-off", r: 14, transform: `translate(${toScreen(places.get(id))})` })));
}

/** Zones or obstacles. Small ones lie above large ones, and each has its label if that fits. */
function outlines(kind, items, labelOf) {
  const shapes = items.map((item, index) => {
    const corners = cornersOf(item), [x0, y0, x1, y1] = boxOf(corners);
    return { index, corners, label: String(labelOf(item)), width: (x1 - x0) * view.scale, height: (y1 - y0) * view.scale };
  }).filter(({ corners }) => corners.length).sort((a, b) => b.width * b.height - a.width * a.height);
  return svg("g", {}, ...shapes.flatMap(({ index, corners, label, width, height }) => {
    const isChosen = store.chosen?.[kind] === index, [x, middle] = toScreen(middleOf(corners));
    const y = kind === "zone" && height > 50 ? middle - height / 2 + 10 : middle; // clear of what stands in it
    const shape = path(flags({ [kind]: true, chosen: isChosen, bad: hasProblem(`${kind}.${index}`) }), [closed(corners)], { [`data-${kind}`]: index });
    const room = LETTER_WIDTH * label.length, isUpright = width < room && height >= room;
    const isLabelled = isChosen || Math.max(width, height) >= room || (kind === "zone" && items.length <= MOST_NAMES);
    const text = svg("text", { class: `label of-${kind}`, transform: `translate(${x} ${y}) rotate(${isUpright ? -90 : 0})` }, label);
    return isLabelled ? [shape, text] : [shape];
  }));
}

function walls() {
  return store.draft.walls.flatMap((wall, index) => {
    if (!Array.isArray(wall)) return [];
    const kind = flags({ wall: true, chosen: index === store.chosen?.wall, bad: hasProblem(`wall.${index}`) });
    return [path(kind, [wall]), path("grip", [wall], { "data-wall": index })];
  });
}

/** Each has its name, and an arrow across its first stretch that points forward. */
function countingLines() {
  return store.draft.lines.flatMap(({ name, points }, index) => {
    if (!Array.isArray(points) || points.length < 2) return [];
    const [[ax, ay], [bx, by]] = points, pixel = 1 / view.scale / (Math.hypot(bx - ax, by - ay) || 1);
    const at = (along, across) => [
      (ax + bx) / 2 + pixel * (along * (bx - ax) + across * (by - ay)),
      (ay + by) / 2 + pixel * (along * (by - ay) - across * (bx - ax)),
    ];
    const kind = flags({ line: true, chosen: index === store.chosen?.line, bad: hasProblem(`line.${index}`) });
    return [
      path(kind, [points, [at(0, 0), at(0, 16)], [at(-4, 10), at(0, 16), at(4, 10)]]),
      svg("text", { class: "label of-line", transform: `translate(${toScreen(points[0])})`, dy: by > ay ? 14 : -14 }, String(name)),
      path("grip", [points], { "data-line": index }),
    ];
  });
}

function penLine() {
  const line = [...pen.points, ...(pen.tip ? [pen.tip] : [])], isOutline = ["zone", "obstacle"].includes(store.tool);
  if (!pen.points.length) return [];
  if (isOutline) return [path(`${store.tool} chosen passive`, [closed(line)]), path("detection passive", line.map((at) => [at, at]))];
  return [path({ route: "route passive", line: "line chosen passive" }[store.tool] ?? "wall chosen passive", [line])];
}

/** The chosen route, as arrows from each zone that a stop may be to each that the next may be. */
function route() {
  const stops = (isSettled() && store.state.picture.routes[store.chosen?.route]) || [];
  const middles = stops.map((names) =>
    store.draft.zones.filter(({ name }) => names.includes(name)).map((zone) => toScreen(middleOf(cornersOf(zone)))));
  const legs = middles.slice(1).flatMap((ends, stop) => middles[stop].flatMap((from) => ends.map((to) => [from, to])));
  return svg("g", { class: "passive" }, ...legs.slice(0, MOST_ARROWS).flatMap(([[x, y], [u, v]]) => {
    const length = Math.hypot(u - x, v - y), transform = `translate(${x} ${y}) rotate(${(Math.atan2(v - y, u - x) * 180) / Math.PI})`;
    return length ? [svg("path", { class: "route", d: `M0 0H${length}M${0.6 * length - 9} -5l9 5l-9 5`, transform })] : [];
  }));
}

/** A cross where each track lost its target, in the colour of its cause. */
function losses() {
  const { losses: found, isStale } = store.state.results ?? {};
  const causes = found && $("#show-losses").checked && !store.frames ? found.causes : [];
  const cross = (place) => `M${toScreen(place).map((n) => (n - 4).toFixed(1))}l8 8m0 -8l-8 8`;
  return svg("g", { class: flags({ passive: true, stale: isStale }) }, ...["halo", "loss"].flatMap((kind) =>
    causes.map(({ cause, places }) => svg("path", { class: `${kind} ${cause}`, d: places.map(cross).join("") }))));
}

function cameras() {
  return store.draft.cameras.map((camera, _, all) => {
    const isChosen = camera.id === store.chosen?.camera, at = toScreen(positionOf(camera));
    const kind = flags({ camera: true, faint: camera.keys.enabled === false, chosen: isChosen, bad: hasProblem(`camera.${camera.id}`) });
    const isSmall = !isChosen && all.length > MOST_NAMES && view.scale < CLOSE_SCALE;
    const marker = svg("g", { class: kind, "data-camera-id": camera.id, transform: `translate(${at}) scale(${isSmall ? 0.6 : 1})` });
    const pose = poseOf(camera.keys);
    if (pose) marker.append(svg("path", { d: "M0 0L17-7V7Z", transform: `rotate(${-pose.heading})` }));
    marker.append(svg("circle", { r: 8 }));
    if (!isSmall) {
      const facesUp = Math.sin((camera.keys.heading * Math.PI) / 180) > 0.01;
      marker.append(svg("text", { y: facesUp ? 24 : -15, "text-anchor": "middle" }, String(camera.keys.name)));
    }
    return marker;
  });
}

function handles() {
  const keys = chosenCamera()?.keys, corners = chosenLine();
  if (corners) return corners.map((point, index) => handle(point, index));
  const pose = keys && store.tool !== "link" && poseOf(keys);
  if (!(pose?.angle > 0 && pose.angle < pose.widest + 1)) return [];
  const { position, heading, angle, depth } = pose, half = angle / 2;
  const out = (degrees, length) => {
    const turn = ((heading + degrees) * Math.PI) / 180;
    return [position[0] + length * Math.cos(turn), position[1] + length * Math.sin(turn)];
  };
  const near = Math.min(TURN_HANDLE / view.scale, depth / 2), hasDepth = depth < Infinity;
  const sides = (length) => [out(-half, length), out(half, length)];
  const outline = hasOptics(keys) // its footprint is drawn with the ground
    ? sides(2 * near).map((end) => [position, end])
    : hasDepth ? [[position, ...sides(depth / Math.cos((half * Math.PI) / 180)), position]] : [];
  return [
    path("reach passive", [...outline, [position, out(0, hasDepth ? depth : near)]]),
    handle(out(0, near), "heading"),
    ...(hasDepth ? [handle(out(0, depth), "depth")] : []),
    ...sides(2 * near).map((end) => handle(end, "angle")),
  ];
}

function replay() {
  const { frames, frame } = store, group = svg("g", { class: "passive" });
  if (!frames) return group;
  for (const [place, isAwake, view] of frames.cameras?.[frame] ?? []) {
    const [cx, cy] = toScreen(place);
    group.append(path("view acting", isAwake ? view : []), svg("circle", { class: isAwake ? "awake" : "asleep", cx, cy, r: 12 }));
  }
  group.append(path("detection", frames.detections[frame].map((point) => [point, point])));
  for (const [kind, rows] of [["truth", frames.truth], ["track", frames.tracks]]) {
    const trails = Map.groupBy(rows.slice(Math.max(frame - TRAIL_FRAMES, 0), frame + 1).flat(), (row) => row[0]);
    for (const [name, stroke, x, y, width, height, angle] of rows[frame]) {
      group.append(path(kind, [[...trails.get(name).map((row) => row.slice(2, 4)), [x, y]]], { stroke }));
      if (kind === "track") {
        const radii = { rx: (width * view.scale) / 2, ry: (height * view.scale) / 2 };
        const transform = `translate(${toScreen([x, y])}) rotate(${-angle})`;
        group.append(svg("ellipse", { class: kind, stroke, transform, ...radii }));
      }
    }
  }
  return group;
}

function ruler() {
  const metres = roundLength(110 / view.scale), y = size[1] - 16;
  return [
    svg("path", { class: "ruler", d: `M16 ${y - 5}V${y}h${metres * view.scale}v-5` }),
    svg("text", { x: 22, y: y - 6 }, `${metres} m`),
  ];
}
