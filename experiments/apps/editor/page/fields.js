// The left panel: lists of cameras, walls, obstacles, zones, lines and routes, and the fields that edit them.

import { $, $$, html } from "./dom.js";
import {
  addCamera, centre, hasOptics, isCalibrated, isPosed, poseOf, removeChosen, span, tidy,
} from "./edits.js";
import { chosenFile, fileName } from "./importing.js";
import { planBounds, view } from "./map.js";
import { numberOr, pointsOr, sizeOr } from "./numbers.js";
import { addItem, addLine, addObstacle, addRoute, addZone, stopRenamer } from "./site.js";
import {
  LISTS, act, changed, chosenCamera, chosenItem, chosenKind, chosenWall, edit, hasProblem, isSame, newGesture, store,
} from "./store.js";

const FIELDS = "[data-camera], [data-item], [data-path]";
const LEVELS = Object.fromEntries($$("#levels option").map(({ value, text }) => [value, parseInt(text)]));
const RIVALS = { angle: "focal_length", focal_length: "angle" }; // typing one removes the other

let gesture; // all that is typed in one visit to a field
let revealed; // the choice that was last scrolled into view
let renameStops; // of the zone whose name is being typed

/** The object that holds a field's value, and the value's key in it. */
function slotOf({ dataset }) {
  const parts = (dataset.camera ?? dataset.item ?? dataset.path).split(".");
  const item = () => parts.shift() === chosenKind() && chosenItem();
  const root = dataset.camera ? chosenCamera()?.keys : dataset.item ? item() : store.draft;
  return [parts.slice(0, -1).reduce((holder, part) => holder?.[part], root), parts.at(-1)];
}

/** The name of a field's problem, which the parts of one value share: "position" or "zone.name". */
const nameOf = ({ dataset }) => (dataset.camera ?? dataset.item ?? dataset.path).replace(/\.\d$/, "");

/** Where the server reports that problem. */
function placeOf(field) {
  const name = field.dataset.camera ? `camera.${nameOf(field)}` : nameOf(field);
  return field.dataset.path ? name : name.replace(".", `.${store.chosen?.[name.split(".")[0]]}.`);
}

const noteOf = (field) => $(`[data-for="${nameOf(field)}"]`);

function valueOf(field) {
  const text = field.value.trim().normalize(), { type, optional } = field.dataset;
  if (field.type === "checkbox") return field.checked || undefined;
  if (optional !== undefined && !text) return undefined;
  if (type === "points") return pointsOr(field.value);
  if (type === "lines") return text.split(/\s*\n\s*/);
  if (type === "size") return sizeOr(field.value);
  if (type === "pixels" && Object.hasOwn(LEVELS, text.toLowerCase())) return LEVELS[text.toLowerCase()];
  return type === "text" ? text : numberOr(field.value);
}

function textOf(field, value) {
  const { type } = field.dataset;
  if (type === "pixels") return Object.keys(LEVELS).find((level) => LEVELS[level] === value) ?? value ?? "";
  if (!Array.isArray(value)) return value ?? "";
  return type === "points" ? value.map((point) => point.join(", ")).join("\n") : value.join(type === "lines" ? "\n" : " × ");
}

/** What the user is typing is left as it is, for as long as it means the draft's value. */
function show(field, value, note, problem) {
  if (field.type === "checkbox") field.checked = Boolean(value);
  else if (field !== document.activeElement || !isSame(valueOf(field), value)) field.value = textOf(field, value);
  field.setAttribute("aria-invalid", Boolean(problem));
  note.textContent = problem ?? "";
}

/** Rows are kept and changed in place, so that the focus stays where it is. */
function showList(list, rows) {
  while (list.children.length > rows.length) list.lastChild.remove();
  rows.forEach(({ label, detail, chosen, place }, index) => {
    const item = list.children[index] ?? list.appendChild(html("li", {}, html("button", {}, html("span"), html("small"))));
    const button = item.firstChild;
    const isPressed = String(isSame(chosen, store.chosen));
    for (const [part, text] of [[button.firstChild, label], [button.lastChild, detail]]) {
      if (part.textContent !== text) part.textContent = text; // writing the same would lay the list out again
    }
    if (button.ariaPressed !== isPressed) button.setAttribute("aria-pressed", isPressed);
    button.classList.toggle("bad", hasProblem(place));
    button.onclick = () => changed({ chosen });
  });
}

export function showFields() {
  const { problems, overrides } = store.state, { cameras, walls, obstacles, zones, lines, routes, backdrop, plan } = store.draft;
  showList($("#cameras"), cameras.map(({ id, keys, locked }) => ({
    label: keys.name,
    detail: keys.enabled === false ? "off" : isCalibrated(keys) ? "calibrated" : keys.polygon ? "polygon" : locked ? "locked" : `${keys.heading ?? 0}°`,
    chosen: { camera: id },
    place: `camera.${id}`,
  })));
  const rows = (kind, items, describe) => showList($(`#${LISTS[kind]}`), items.map((item, index) =>
    ({ ...describe(item, index + 1), chosen: { [kind]: index }, place: `${kind}.${index}` })));
  rows("wall", walls, (wall, number) => ({
    label: `${wall.length > 3 && String(wall[0]) === String(wall.at(-1)) ? "Building" : "Wall"} ${number}`,
    detail: Array.isArray(wall) ? `${wall.length} points` : "",
  }));
  rows("obstacle", obstacles, ({ height }, number) => ({ label: `Obstacle ${number}`, detail: `${height} m` }));
  rows("zone", zones, ({ name, queue, dwell }) => ({ label: name, detail: queue ? "queue" : dwell ? `${dwell} s` : "" }));
  rows("line", lines, ({ name }) => ({ label: name, detail: "" }));
  rows("route", routes, ({ zones: stops }) => ({ label: stops.join(" → "), detail: "" }));

  const camera = chosenCamera();
  $("#camera").hidden = !camera;
  for (const kind of Object.keys(LISTS)) $(`#${kind}`).hidden = kind !== chosenKind() || chosenItem() === undefined;
  $("#plan").hidden = !plan;
  $("#plan-name").textContent = plan ? fileName(plan) : "";
  $("#add-route").disabled = zones.length < 2;
  $("#visitors").checked = (store.draft.behaviour ?? (routes.length && "visitors")) === "visitors";
  for (const field of $$("[data-key]")) field.disabled = overrides.includes(field.dataset.key);
  $("#backdrop").hidden = !backdrop;
  $("#enabled").checked = camera?.keys.enabled !== false;
  $("#locked").checked = camera?.locked;
  $("#covered").value = store.draft.covered;
  if (camera) showKind(camera);
  for (const field of $$(FIELDS)) {
    const [holder, key] = slotOf(field);
    show(field, holder?.[key], noteOf(field), problems[placeOf(field)]);
  }
  show($("#points"), chosenWall(), $("#wall-problem"), problems[`wall.${store.chosen?.wall}`]);
  if (!isSame(revealed, store.chosen) && store.chosen) revealChosen();
  revealed = store.chosen;
}

/** Opens the part of the panel that edits what was chosen, and scrolls to it. */
function revealChosen() {
  const form = $(`#${chosenKind()}`), part = form.closest("details");
  if (part) part.open = true;
  $$(".list [aria-pressed=true]").forEach(scrollListTo);
  if (part) form.scrollIntoView({ block: "nearest" });
  else $("#left").scrollTop = 0;
  const name = $(`[data-item="${store.tool}.name"]`);
  if (name && chosenKind() === store.tool) setTimeout(() => name.select());
}

/** Shows the fields that suit a camera, and in each blank one the value that then applies. */
function showKind({ id, keys }) {
  const has = { position: "position" in keys, pose: isPosed(keys) };
  for (const label of $$("[data-needs]")) label.hidden = !has[label.dataset.needs];
  const names = ["", ...new Set([...store.state.models.map(({ model }) => model), keys.model].filter(Boolean))];
  if (!isSame(names, [...$("#model").options].map(({ value }) => value))) {
    $("#model").replaceChildren(...names.map((value) => html("option", { value }, value || "none")));
  }
  $("#model").value = keys.model ?? "";
  $("#model").parentElement.hidden = names.length < 2 || !has.pose;
  $("#flat").hidden = !has.pose || hasOptics(keys);
  const { height, tilt, size } = store.state.picture.cameras[id]?.mounting ?? {};
  const brief = (value) => (Number.isFinite(value) ? Number(value.toFixed(1)) : "");
  const defaults = {
    angle: brief(poseOf(keys)?.angle),
    depth: hasOptics(keys) ? "no limit" : "",
    height: brief(height),
    tilt: brief(tilt),
    image_size: size?.join(" × ") ?? "",
  };
  for (const [key, value] of Object.entries(defaults)) $(`[data-camera="${key}"]`).placeholder = value;
}

/** Scrolls the row's list alone, so that the rest of the panel stays where it is. */
function scrollListTo(row) {
  const list = row.closest(".list"), [inner, outer] = [row, list].map((part) => part.getBoundingClientRect());
  list.scrollTop += Math.min(inner.top - outer.top, 0) + Math.max(inner.bottom - outer.bottom, 0);
}

const LABELS = { angle: "opening", focal_length: "focal length", sensor_width: "sensor width", image_size: "image size", bounds: "Area", backdrop: "Floor plan", origin: "corner", polygon: "corners", zones: "stops", count: "People at the start", arrivals: "Arrivals", steps: "Steps", heights: "Heights", range: "Longest link" };

/** A problem in full, with the camera or shape that it is about. */
export function describe(place, message) {
  const [kind, number, key] = place.split(".");
  const index = store.draft.cameras.findIndex(({ id }) => id === Number(number));
  const name = store.draft.cameras[index]?.keys.name || `number ${index + 1}`;
  const title = () => `${kind[0].toUpperCase()}${kind.slice(1)} ${store.draft[LISTS[kind]][number]?.name || Number(number) + 1}`;
  const parts = kind === "camera" ? [`Camera ${name}`, key] : kind in LISTS ? [title(), key] : [kind, number];
  const subject = parts.filter(Boolean).map((part) => LABELS[part] ?? part).join(", ");
  return subject ? `${subject}: ${message}` : message;
}

/** Choose what a problem is about, and bring its message into view. */
export function reveal(place) {
  const [kind, number] = place.split(".");
  if (kind === "camera" || kind in LISTS) changed({ chosen: { [kind]: Number(number) } });
  else $(`[data-for="${place}"]`)?.closest("details")?.setAttribute("open", "");
  $("aside .problem:not(:empty)")?.scrollIntoView({ block: "center" });
}

document.addEventListener("focusin", () => ([gesture, renameStops] = [newGesture(), store.draft && stopRenamer()]));
for (const field of $$(FIELDS).reverse()) { // so that a note follows the last part of its value
  if (!noteOf(field)) field.parentElement.after(html("p", { class: "problem", "data-for": nameOf(field) }));
  field.oninput = () => edit(() => {
    const [holder, key] = slotOf(field);
    holder[key] = valueOf(field);
    if (holder[key] === undefined) delete holder[key];
    else if (key in RIVALS) delete holder[RIVALS[key]];
    else if (field.dataset.item === "zone.name") renameStops(holder.name);
  }, field.type === "checkbox" ? newGesture() : gesture);
  field.onkeydown = ({ key }) => {
    if (["Enter", "Escape"].includes(key) && field.matches("input:not([list])")) $("#map").focus({ focusVisible: false });
  };
}
$("#points").oninput = ({ target }) => edit(({ walls }) => (walls[store.chosen.wall] = valueOf(target)), gesture);
$("#enabled").onchange = ({ target }) => edit(() => (chosenCamera().keys.enabled = target.checked));
$("#covered").onchange = ({ target }) => edit((draft) => (draft.covered = target.value));
$("#locked").onchange = ({ target }) => edit(() => (chosenCamera().locked = target.checked));
$("#add-camera").onclick = () => addCamera();
for (const button of $$("[data-remove]")) button.onclick = removeChosen;
$("#visitors").onchange = ({ target }) => edit((draft) => (draft.behaviour = target.checked ? "visitors" : "random"));
$("#model").onchange = ({ target }) => edit(() => {
  const { keys } = chosenCamera(), bought = store.state.models.find(({ model }) => model === target.value);
  for (const [key, value] of Object.entries(bought ?? { model: target.value || null })) {
    if (value === null) delete keys[key];
    else keys[key] = value;
  }
});
for (const [kind, add] of Object.entries({ obstacle: addObstacle, zone: addZone })) {
  $(`#add-${kind}`).onclick = () => {
    const [x, y] = centre(), [u, v] = [x, y].map((value) => tidy(value + span() / 10));
    add([[x, y], [u, y], [u, v], [x, v]]);
  };
}
$("#add-line").onclick = () => {
  const [x, y] = centre();
  addLine([[x, y], [x, tidy(y + span() / 10)]]);
};
$("#add-route").onclick = () => addRoute([0, -1].map((index) => store.draft.zones.at(index).name));
$("#add-wall").onclick = () => {
  const [x, y] = centre();
  addItem("wall", [[x, y], [tidy(x + span() / 10), y]]);
  $("#points").focus();
};
$("#image").onchange = async ({ target }) => {
  const file = chosenFile(target);
  if (file) await act(`image?name=${encodeURIComponent(file.name)}`, file);
  target.value = "";
};
$("#remove-image").onclick = () => edit((draft) => (draft.backdrop = null));
$("#fit-area").onclick = () => {
  view.isFitted = true;
  if (planBounds()) edit((draft) => (draft.bounds = planBounds().map(tidy)));
};
