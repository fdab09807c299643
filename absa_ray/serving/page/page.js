// The form. A selection's offsets count UTF-16 units here, as JavaScript does, and code points once they are sent.
import { answerRows, make } from "./answers.js";

const $ = (id) => document.getElementById(id);
const SPACED = String.raw`(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}])`;
const TOKEN = new RegExp(String.raw`(?:${SPACED}[\p{L}\p{N}\p{M}])+|\S`, "gu");
const PUNCTUATION = /^[.,;:!?"“”()]$/;
const EXAMPLE = ["food", "service"].map((term) => ({ term }));

let models = [], aspects = [], latest = 0, review = $("text").value;

async function call(path, body) {
  const token = $("token").value.trim();
  if (/[^ -~]/.test(token)) throw new Error("That token has a character that no token has.");
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The service cannot be reached. It may have stopped; start it, and judge again.");
  });
  $("sign-in").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "That token was refused." : "Type the service's token first.");
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The service answered ${response.status}. Try again.`);
}

const chosenModels = () => [$("model").value, $("other").value].filter(Boolean);
const cannotFind = () => models.filter((model) => chosenModels().includes(model.name) && !model.finds_aspects);

function showAspects() {
  $("finding").hidden = aspects.length > 0 || !models.length || cannotFind().length > 0;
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
  if (!aspect.term) return;
  const isSame = (other) => other.term.toLowerCase() === aspect.term.toLowerCase()
    && (other.start === aspect.start || other.start === undefined || aspect.start === undefined);
  aspects = [...aspects.filter((other) => !isSame(other)), aspect];
  showAspects();
}

function addTyped() {
  add({ term: $("term").value.trim() });
  $("term").value = "";
}

/** The words that are at least half inside a loose selection, or else those that it touches. */
function wholeWords(start, end) {
  const inside = (token) => Math.min(end, token.index + token[0].length) - Math.max(start, token.index);
  const touched = [...review.matchAll(TOKEN)].filter((token) => inside(token) > 0 && !PUNCTUATION.test(token[0]));
  const mostly = touched.filter((token) => 2 * inside(token) >= token[0].length);
  const words = mostly.length ? mostly : touched;
  if (start === end || !words.length) return {};
  const from = words[0].index, to = words.at(-1).index + words.at(-1)[0].length;
  return { term: review.slice(from, to), start: from, end: to };
}

function addSelection() {
  add(wholeWords($("text").selectionStart, $("text").selectionEnd));
}

/** Selections move with an edit, unless it is inside them. A typed term stays while the text has it. */
function followEdit() {
  const before = review;
  review = $("text").value;
  const shorter = Math.min(before.length, review.length), shift = review.length - before.length;
  let head = 0, tail = 0;
  while (tail < Math.min(shorter, review.length - $("text").selectionEnd) && before.at(-1 - tail) === review.at(-1 - tail)) tail++;
  while (head < shorter - tail && before[head] === review[head]) head++;
  aspects = aspects.filter((aspect) => !EXAMPLE.includes(aspect)).flatMap(({ term, start, end }) => {
    if (start === undefined) return review.toLowerCase().includes(term.toLowerCase()) ? [{ term }] : [];
    if (end <= head) return [wholeWords(start, end)];
    return start >= before.length - tail ? [wholeWords(start + shift, end + shift)] : [];
  });
  showAspects();
  forgetAnswers();
}

function forgetAnswers() {
  latest++;
  $("results").replaceChildren();
  $("status").textContent = "";
}

async function judge() {
  addTyped();
  forgetAnswers();
  const turn = latest, points = (units) => [...review.slice(0, units)].length;
  if (!models.length) await listModels();
  if (!aspects.length && cannotFind().length) throw new Error(`Choose an aspect: ${cannotFind()[0].name} cannot find them.`);
  const named = aspects.map(({ term, start, end }) => (start === undefined ? { term } : { term, start: points(start), end: points(end) }));
  const inputs = [{ text: review, ...(named.length && { aspects: named }) }];
  $("status").textContent = "Judging…";
  const answers = await Promise.all(chosenModels().map((model) => call("v1/predict", { inputs, model, explain: true })));
  const listed = answers.every(({ version }) => models.some((model) => model.version === version));
  if (!listed) ({ models } = await call("v1/models")); // one was replaced, and may have other labels
  if (turn !== latest) return;
  $("results").replaceChildren(...answerRows(answers, models));
  $("status").textContent = "";
}

async function listModels() {
  ({ models } = await call("v1/models"));
  const options = () => models.map(({ name }) => make("option", { value: name }, name));
  $("model").replaceChildren(...options());
  $("other").replaceChildren(make("option", { value: "" }, "no other"), ...options());
  $("status").textContent = "";
  if (!aspects.length && cannotFind().length && review === $("text").defaultValue) aspects = [...EXAMPLE];
  showAspects();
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
$("text").oninput = followEdit;
$("model").onchange = $("other").onchange = showAspects;
reporting(listModels)();
