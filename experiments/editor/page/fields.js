// The left panel: lists of cameras and walls, and the fields that edit them.

import { $, $$, html } from "./dom.js";
import { addCamera, addWall, centre, removeChosen, span, tidy } from "./edits.js";
import { planBounds, view } from "./map.js";
import { act, changed, chosenCamera, chosenWall, edit, hasProblem, newGesture, store } from "./store.js";

let gesture; // all that is typed in one visit to a field

/** What is not a number is kept as typed, for the server to say what is wrong with it. */
function numberOr(text) {
  const value = Number(text.replace(",", ".").replace("−", "-"));
  return text.trim() && Number.isFinite(value) ? value : text;
}

function pointsOr(text) {
  const points = text.trim().split(/\n+/).map((row) => row.trim().split(/[,;\s]+/).map(numberOr));
  return points.every((point) => point.length === 2 && point.every(Number.isFinite)) ? points : text;
}

/** The object that holds a field's value, and the value's key in it. */
function slotOf(field) {
  const parts = (field.dataset.camera ?? field.dataset.path).split(".");
  const root = field.dataset.camera ? chosenCamera()?.keys : store.sketch;
  return [parts.slice(0, -1).reduce((holder, part) => holder?.[part], root), parts.at(-1)];
}

function placeOf({ dataset }) {
  const place = dataset.camera ? `camera.${store.chosen?.camera}.${dataset.camera}` : dataset.path;
  return place.replace(/\.\d$/, "");
}

function show(field, value, problem) {
  if (field !== document.activeElement) field.value = value ?? "";
  field.setAttribute("aria-invalid", Boolean(problem));
}

/** Rows are kept and changed in place, so that the focus stays where it is. */
function showList(list, rows) {
  while (list.children.length > rows.length) list.lastChild.remove();
  rows.forEach(({ label, detail, chosen, place }, index) => {
    const item = list.children[index] ?? list.appendChild(html("li", {}, html("button", {}, html("span"), html("small"))));
    const button = item.firstChild;
    [button.firstChild.textContent, button.lastChild.textContent] = [label, detail];
    button.setAttribute("aria-pressed", JSON.stringify(chosen) === JSON.stringify(store.chosen));
    button.classList.toggle("bad", hasProblem(place));
    button.onclick = () => changed({ chosen });
  });
}

export function showFields() {
  const { problems } = store.state, { cameras, walls, backdrop } = store.sketch;
  showList($("#cameras"), cameras.map(({ id, keys, locked }) => ({
    label: keys.name,
    detail: keys.calibration ? "calibrated" : keys.polygon ? "polygon" : locked ? "locked" : `${keys.heading}°`,
    chosen: { camera: id },
    place: `camera.${id}`,
  })));
  showList($("#walls"), walls.map((wall, index) => ({
    label: `${wall.length > 3 && String(wall[0]) === String(wall.at(-1)) ? "Building" : "Wall"} ${index + 1}`,
    detail: Array.isArray(wall) ? `${wall.length} points` : "",
    chosen: { wall: index },
    place: `wall.${index}`,
  })));

  const camera = chosenCamera(), wall = chosenWall(), wallProblem = problems[`wall.${store.chosen?.wall}`];
  $("#camera").hidden = !camera;
  $("#wall").hidden = wall === undefined;
  $("#backdrop").hidden = !backdrop;
  $("#locked").checked = camera?.locked;
  for (const label of $$("[data-needs]")) label.hidden = camera?.keys[label.dataset.needs] === undefined;
  for (const field of $$("[data-camera], [data-path]")) {
    const [holder, key] = slotOf(field);
    show(field, holder?.[key], problems[placeOf(field)]);
  }
  for (const note of $$("[data-for], [data-place]")) {
    note.textContent = problems[note.dataset.place ?? `camera.${camera?.id}.${note.dataset.for}`] ?? "";
  }
  show($("#points"), Array.isArray(wall) ? wall.map((point) => point.join(", ")).join("\n") : wall, wallProblem);
  $("#wall-problem").textContent = wallProblem ?? "";
  if (hasProblem("bounds") || hasProblem("backdrop")) $("#area").open = true;
}

$("#left").addEventListener("focusin", () => (gesture = newGesture()));
for (const field of $$("[data-camera], [data-path]")) {
  field.oninput = () => edit(() => {
    const [holder, key] = slotOf(field);
    holder[key] = key === "name" ? field.value : numberOr(field.value);
  }, gesture);
}
$("#points").oninput = ({ target }) => edit(({ walls }) => (walls[store.chosen.wall] = pointsOr(target.value)), gesture);
$("#locked").onchange = ({ target }) => edit(() => (chosenCamera().locked = target.checked));
$("#add-camera").onclick = () => addCamera();
$("#remove-camera").onclick = $("#remove-wall").onclick = removeChosen;
$("#add-wall").onclick = () => {
  const [x, y] = centre();
  addWall([[x, y], [tidy(x + span() / 10), y]]);
  $("#points").focus();
};
$("#image").onchange = async ({ target }) => {
  const [file] = target.files;
  if (file) await act(`image?name=${encodeURIComponent(file.name)}`, file);
  target.value = "";
};
$("#remove-image").onclick = () => edit((sketch) => (sketch.backdrop = null));
$("#fit-area").onclick = () => {
  view.isFitted = true;
  if (planBounds()) edit((sketch) => (sketch.bounds = planBounds().map(tidy)));
};
