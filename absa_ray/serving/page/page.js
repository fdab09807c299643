// Users' text only ever becomes text nodes. The API counts code points where JavaScript counts UTF-16 units.
const $ = (id) => document.getElementById(id);
const SVG = "http://www.w3.org/2000/svg";
let aspects = [{ term: "food" }, { term: "service" }];
let latest = 0;

function make(tag, attributes = {}, ...children) {
  const drawn = ["svg", "path", "text"].includes(tag);
  const node = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

async function call(path, body) {
  const token = $("token").value.trim();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
  });
  $("sign-in").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "That token was refused." : "");
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The service answered ${response.status}. Try again.`);
}

function showAspects() {
  $("aspects").replaceChildren(...aspects.map((aspect) => {
    const button = make("button", { type: "button", "aria-label": `Remove ${aspect.term}` }, aspect.term, " ×");
    button.onclick = () => {
      aspects = aspects.filter((other) => other !== aspect);
      showAspects();
      $("term").focus();
    };
    return make("li", {}, button);
  }));
}

function add(aspect) {
  if (aspect.term && !aspects.some((other) => other.term === aspect.term && other.start === aspect.start)) {
    aspects.push(aspect);
  }
  showAspects();
}

function addTyped() {
  add({ term: $("term").value.trim() });
  $("term").value = "";
}

function addSelection() {
  const { value, selectionStart, selectionEnd } = $("text");
  const selected = value.slice(selectionStart, selectionEnd), term = selected.trim();
  const start = [...value.slice(0, selectionStart + selected.indexOf(term))].length;
  add({ term, start, end: start + [...term].length });
}

function heatMap(characters, aspect, series) {
  const { words } = aspect.explanation;
  const top = Math.max(...words.map((word) => word.weights[series] ?? 0), 1e-9);
  return words.flatMap((word, index) => {
    const weight = word.weights[series] ?? 0;
    const title = `${weight.toFixed(3)}; path: ${word.path ? word.path.join(" → ") || "the aspect" : "none"}`;
    const own = word.start < aspect.end && word.end > aspect.start;
    const span = make("span", { title, class: own ? "target" : "" }, characters.slice(word.start, word.end).join(""));
    span.style.background = `rgb(255 166 0 / ${(0.8 * weight) / top})`;
    return [index ? characters.slice(words[index - 1].end, word.start).join("") : "", span];
  });
}

function arcs(words) {
  let width = 0;
  const centres = words.map(({ word }) => {
    const room = Math.max(52, 8 * [...word].length + 14);
    width += room;
    return width - room / 2;
  });
  const links = words.map((word, index) => ({ word, index, low: Math.min(index, word.head), high: Math.max(index, word.head) }))
    .filter(({ word }) => word.head >= 0).sort((a, b) => a.high - a.low - (b.high - b.low));
  for (const link of links) {
    const below = links.filter((other) => other.level && other.low >= link.low && other.high <= link.high);
    link.level = 1 + Math.max(0, ...below.map((other) => other.level));
  }
  const base = 18 * Math.max(0, ...links.map((link) => link.level)) + 10;
  const isOwn = (word) => word.path?.length === 0;
  const svg = make("svg", { width, height: base + 22, role: "img", "aria-label": "Dependency arcs" });
  const names = [];
  for (const { word, index, level } of links) {
    const from = centres[word.head] + 4 * Math.sign(index - word.head), to = centres[index], top = base - 24 * level;
    const d = `M${from} ${base}C${from} ${top} ${to} ${top} ${to} ${base}m-3 -6l3 6l3 -6`;
    svg.append(make("path", { d, class: isOwn(word) || isOwn(words[word.head]) ? "near" : "" }));
    names.push(make("text", { x: (from + to) / 2, y: base - 18 * level + 2, class: "relation" }, word.relation));
  }
  svg.append(...names, ...words.map((word, index) =>
    make("text", { x: centres[index], y: base + 15, class: isOwn(word) ? "target" : "" }, word.word)));
  return make("div", { class: "arcs", tabindex: 0 }, svg);
}

function card(characters, aspect) {
  if (aspect.error) return make("article", {}, make("h3", {}, aspect.term ?? ""), make("p", { class: "error" }, aspect.error));
  const scores = Object.entries(aspect.scores).flatMap(([label, score]) => {
    const bar = make("div", { class: `bar ${label}` });
    bar.style.width = `${100 * score}%`;
    return [make("span", {}, label), bar, make("span", {}, `${(100 * score).toFixed(1)}%`)];
  });
  const { words, values, aspects: peers } = aspect.explanation;
  const pretty = (name) => name.replaceAll("_", " ").replace("sigma", "σ");
  const listed = (numbers) => Object.entries(numbers).map(([name, value]) => `${pretty(name)} ${value.toFixed(2)}`).join(", ");
  const series = Object.keys(words[0].weights);
  const choice = make("select", {}, ...series.map((name) => make("option", { value: name }, pretty(name))));
  const heat = make("p", { class: "heat" });
  choice.onchange = () => heat.replaceChildren(...heatMap(characters, aspect, choice.value));
  choice.onchange();
  const notes = [aspect.warning, listed(values), peers.map((peer) => `${peer.term}: ${listed(peer.weights)}`).join(" · ")];
  return make("article", {},
    make("h3", {}, aspect.term, make("span", { class: `label ${aspect.label}` }, aspect.label)),
    make("div", { class: "scores" }, ...scores),
    series.length ? make("label", { class: "note" }, "Heat map of ", choice) : "",
    heat, arcs(words), ...notes.filter(Boolean).map((note) => make("p", { class: "note" }, note)));
}

function column({ model, version, outputs: [output] }) {
  const characters = [...output.text];
  return make("section", {}, make("h2", {}, model, " ", make("small", {}, version)),
    output.error ? make("p", { class: "error" }, output.error) : "",
    ...output.aspects.map((aspect) => card(characters, aspect)));
}

async function judge() {
  addTyped();
  if (!aspects.length) throw new Error("Choose at least one aspect.");
  const turn = ++latest, inputs = [{ text: $("text").value, aspects }];
  $("status").textContent = "Judging…";
  const models = [$("model").value, $("other").value].filter(Boolean);
  const answers = await Promise.all(models.map((model) => call("v1/predict", { inputs, model, explain: true })));
  if (turn !== latest) return;
  $("results").replaceChildren(...answers.map(column));
  $("status").textContent = "";
}

async function listModels() {
  const { models } = await call("v1/models");
  const options = () => models.map(({ name }) => make("option", { value: name }, name));
  $("model").replaceChildren(...options());
  $("other").replaceChildren(make("option", { value: "" }, "no other"), ...options());
  $("status").textContent = "";
}

const reporting = (action) => (event) => {
  event?.preventDefault();
  action().catch((error) => { $("status").textContent = error.message; });
};

$("ask").onsubmit = reporting(judge);
$("sign-in").onsubmit = reporting(listModels);
$("add").onclick = addTyped;
$("add-selection").onclick = addSelection;
$("term").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing && $("term").value.trim()) {
    event.preventDefault();
    addTyped();
  }
};
$("text").onpointerdown = ({ pointerType }) => {
  if (pointerType !== "mouse") return; // on a touch screen a selection is adjusted after it is made
  document.addEventListener("pointerup", () => setTimeout(() => {
    const { value, selectionStart, selectionEnd } = $("text");
    if (selectionEnd - selectionStart < value.trim().length) addSelection(); // selecting it all is for replacing it
  }), { once: true });
};
$("text").oninput = () => {
  const characters = [...$("text").value];
  const text = $("text").value.toLowerCase();
  // A selection that the edit has moved is dropped, and so is a typed term that is gone.
  aspects = aspects.filter(({ term, start, end }) =>
    start === undefined ? text.includes(term.toLowerCase()) : characters.slice(start, end).join("") === term);
  showAspects();
};
showAspects();
reporting(listModels)();
