// The changes that both the mouse and the keyboard can make.

import { removeZone } from "./site.js";
import { LISTS, changed, chosenCamera, chosenItem, chosenKind, chosenLine, edit, store } from "./store.js";

export const isNumber = Number.isFinite;
export const isPoint = (point) => Array.isArray(point) && point.every(isNumber);
export const isCalibrated = (keys) => ["calibration", "homography", "points"].some((key) => key in keys);
export const isPosed = (keys) => !isCalibrated(keys) && !keys.polygon;
export const hasOptics = (keys) => ["height", "tilt", "focal_length", "lens"].some((key) => key in keys);
const widest = (keys) => (keys.lens === "fisheye" ? 220 : 179);
export const tidy = (value) => Number(value.toFixed(3));
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const bearing = (degrees) => tidy(((degrees % 360) + 360) % 360);
export const towards = ([x, y], [u, v]) => (Math.atan2(v - y, u - x) * 180) / Math.PI;
export const distance = ([x, y], [u, v]) => Math.hypot(u - x, v - y);

/** A camera's position, heading, angle and depth, if they are known. The depth may be infinite. */
export function poseOf(keys) {
  const half = keys.sensor_width / 2 / keys.focal_length;
  const opening = ((keys.lens === "fisheye" ? half : Math.atan(half)) * 360) / Math.PI;
  const { position, heading = 0, angle = opening, depth = Infinity } = keys;
  const isKnown = isPosed(keys) && isPoint(position) && [heading, angle].every(isNumber) && typeof depth === "number";
  return isKnown ? { position, heading, angle, depth, widest: widest(keys) } : null;
}

export const cornersOf = (item) => (Array.isArray(item.polygon) ? item.polygon : []);
export const closed = (corners) => [...corners, ...corners.slice(0, 1)];
export const outlineOf = ([x0, y0, x1, y1]) => closed([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]);

export function boxOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

export function middleOf(points) {
  const [x0, y0, x1, y1] = boxOf(points);
  return [(x0 + x1) / 2, (y0 + y1) / 2];
}

export function centre() {
  const [x0, y0, x1, y1] = store.state.picture.bounds;
  return [tidy((x0 + x1) / 2), tidy((y0 + y1) / 2)];
}

export function span() {
  const [x0, y0, x1, y1] = store.state.picture.bounds;
  return Math.max(x1 - x0, y1 - y0);
}

/** The largest of 1, 2 and 5 times a power of ten that is at most `length`. */
export function roundLength(length) {
  const power = 10 ** Math.floor(Math.log10(length));
  return Number((power * [5, 2, 1].find((n) => n * power <= length * 1.000001)).toPrecision(1));
}

/** A new camera is like the chosen one, or the last, and faces the centre. */
export function addCamera(position = centre(), gesture = undefined) {
  const { cameras } = store.draft;
  const model = [...cameras, chosenCamera()].findLast((camera) => camera && poseOf(camera.keys));
  const id = Math.floor(Math.random() * 2 ** 48); // two tabs must not choose the same
  let number = cameras.length;
  while (cameras.some(({ keys }) => keys.name === `c${number}`)) number += 1;
  const heading = bearing(Math.round(towards(position, centre())));
  const keys = { ...(model?.keys ?? { angle: 60, depth: tidy(span() / 2) }), enabled: true, name: `c${number}`, position, heading };
  store.chosen = { camera: id };
  edit((draft) => draft.cameras.push({ id, keys, locked: false }), gesture);
}

export function removeChosen() {
  const camera = chosenCamera(), kind = chosenKind(), index = store.chosen?.[kind];
  if (camera) edit((draft) => draft.cameras.splice(draft.cameras.indexOf(camera), 1));
  else if (kind === "zone" && chosenItem()) edit((draft) => removeZone(draft, index));
  else if (chosenItem() !== undefined) edit((draft) => draft[LISTS[kind]].splice(index, 1));
  changed({ chosen: null });
}

/** A calibrated camera stays where its calibration puts it. */
export function moveChosen(dx, dy, gesture) {
  const moved = ([x, y]) => [tidy(x + dx), tidy(y + dy)];
  const keys = chosenCamera()?.keys, line = chosenLine();
  if (keys && !isCalibrated(keys)) {
    edit(() => {
      if (isPoint(keys.position)) keys.position = moved(keys.position);
      if (keys.polygon) keys.polygon = keys.polygon.map(moved);
    }, gesture);
  } else if (line) {
    edit(() => line.forEach((point, index) => (line[index] = moved(point))), gesture);
  }
}

/** `change` gives a camera's new keys from its `poseOf`. With a focal length, the angle sets that. */
export function reshapeChosen(change, gesture) {
  const keys = chosenCamera()?.keys, pose = keys && poseOf(keys);
  if (!pose) return;
  const { angle, ...changes } = change(pose), half = (angle * Math.PI) / 360;
  if (angle && "angle" in keys) changes.angle = tidy(angle);
  else if (angle) {
    const exact = keys.sensor_width / 2 / (keys.lens === "fisheye" ? half : Math.tan(half));
    changes.focal_length = Math.ceil(exact * 1000) / 1000;
  }
  if (changes.depth !== Infinity) edit(() => Object.assign(keys, changes), gesture);
}
