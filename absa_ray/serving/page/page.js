// The form. Every event ends in `update`, which reads the form afresh and drops the outcome of a form that has changed.
import { predictionRows, make } from "./answers.js";
import { afterEdit, asSent, wholeWords, withAspect } from "./aspects.js";

const $ = (id) => document.getElementById(id);
const EXAMPLE = ["food", "service"].map((term) => ({ term }));
const MAX_TEXT = 200_000, MAX_TEXT_TO_EXPLAIN = 10_000; // the service's limits in characters, with and without aspects

/** The outcome of one action. An action writes only to its own outcome, so one that ends after the next began shows nothing. */
const newOutcome = () => ({ requests: new AbortController(), about: undefined, progress: "", problem: "", rows: [] });

let models = [], aspects = [], outcome = newOutcome();
let review = $("text").defaultValue; // the text that `aspects` are in
const drawn = {}; // what is on the page; drawing it again would lose the focus and close the details

const chosenModels = () => [$("model").value, $("other").value].filter(Boolean);
const cannotExtract = () => models.filter((model) => chosenModels().includes(model.name) && !model.finds_aspects);
const placesTopics = (name) => models.some((model) => model.name === name && model.places_topics);
const topics = () => $("topics").value.split(",").map((name) => name.trim()).filter(Boolean);
const question = () => JSON.stringify([review, aspects, chosenModels(), topics()]);

function dropOutcome() {
  outcome.requests.abort();
  outcome = newOutcome();
}

/** A browser that restores a form need not say so with an event, so the box is read before each use. */
function readReview() {
  const { value, selectionEnd } = $("text");
  if (value === review) return;
  aspects = afterEdit(aspects.filter((aspect) => !EXAMPLE.includes(aspect)), review, value, selectionEnd);
  review = value;
}

/** A hint is shown until the next update, and leaves the results in place. */
function update(hint = "") {
  readReview();
  if (outcome.about !== undefined && outcome.about !== question()) dropOutcome();
  if (drawn.aspects !== aspects) $("aspects").replaceChildren(...aspects.map(chip));
  if (drawn.rows !== outcome.rows) $("results").replaceChildren(...outcome.rows);
  Object.assign(drawn, { aspects, rows: outcome.rows });
  $("will-extract").hidden = aspects.length > 0 || !models.length || cannotExtract().length > 0;
  $("ask-topics").hidden = !chosenModels().some(placesTopics);
  $("status").textContent = hint || outcome.problem || outcome.progress;
  $("status").classList.toggle("error", Boolean(hint || outcome.problem));
}

async function run(action) {
  dropOutcome();
  const own = outcome;
  update();
  try {
    await action(own);
  } catch (error) {
    own.problem = error.message;
  }
  own.progress = "";
  if (own === outcome) update();
}

function chip(aspect) {
  const button = make("button", { type: "button", "aria-label": `Remove ${aspect.term}` }, aspect.term, " ×");
  button.onclick = () => {
    aspects = aspects.filter((other) => other !== aspect);
    update();
    $("term").focus();
  };
  return make("li", {}, button);
}

function add(aspect, hintIfNone) {
  readReview();
  if (aspect) aspects = withAspect(aspects, aspect);
  update(aspect ? "" : hintIfNone);
}

function addTyped(hintIfNone) {
  const term = $("term").value.trim();
  $("term").value = "";
  add(term && { term }, hintIfNone);
}

function addSelection(hintIfNone) {
  const { value, selectionStart, selectionEnd } = $("text");
  add(wholeWords(value, selectionStart, selectionEnd), hintIfNone);
}

function explainRefusal(status, error = `The service answered ${status}`) {
  if (status === 404) return "The service no longer has that model. Reload the page.";
  if (status === 413) return `That is too much to explain at once. Shorten the review, or choose fewer aspects. (${error})`;
  return status === 429 || status >= 500 ? `The service is busy or stopping. Try again. (${error})` : error;
}

async function call({ requests: { signal } }, path, body) {
  const token = $("token").value.trim();
  if (/[^ -~]/.test(token)) throw new Error("That token has a character that no token has.");
  const unreachable = () => {
    throw new Error("The service cannot be reached. It may have stopped; start it, and try again.");
  };
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
    cache: "no-store", // after Back, a browser would list the models that it saw before
    signal,
  }).catch(unreachable);
  const answer = await response.json().catch(response.ok ? unreachable : () => ({}));
  signal.throwIfAborted();
  $("sign-in").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "That token was refused." : "Type the service's token first.");
  if (!response.ok) throw new Error(explainRefusal(response.status, answer.error));
  return answer;
}

async function listModels(own) {
  const isFirst = !models.length;
  ({ models } = await call(own, "v1/models"));
  for (const [select, ...leading] of [[$("model")], [$("other"), make("option", { value: "" }, "no other")]]) {
    const chosen = select.value;
    select.replaceChildren(...leading, ...models.map(({ name }) => make("option", { value: name }, name)));
    if (models.some(({ name }) => name === chosen)) select.value = chosen;
  }
  readReview();
  if (isFirst && !aspects.length && cannotExtract().length && review === $("text").defaultValue) aspects = [...EXAMPLE];
}

function checkForm() {
  const length = [...review].length, number = (count) => count.toLocaleString("en");
  const tooLong = (limit) => `The review has ${number(length)} characters. Shorten it to ${number(limit)}`;
  if (!review.trim()) throw new Error("Type or paste a review first.");
  if (length > MAX_TEXT) throw new Error(`${tooLong(MAX_TEXT)}.`);
  if (aspects.length) return;
  if (cannotExtract().length) throw new Error(`Choose an aspect: ${cannotExtract()[0].name} cannot find them.`);
  if (length > MAX_TEXT_TO_EXPLAIN) throw new Error(`${tooLong(MAX_TEXT_TO_EXPLAIN)}, or choose its aspects yourself.`);
}

async function predict(own) {
  if (!models.length) await listModels(own);
  own.about = question();
  checkForm();
  own.progress = "Predicting…";
  const inputs = [{ text: review, ...(aspects.length && { aspects: asSent(aspects, review) }) }];
  update();
  const request = (model) => ({ inputs, model, explain: true, ...(placesTopics(model) && topics().length && { topics: topics() }) });
  const answers = await Promise.all(chosenModels().map((model) => call(own, "v1/predict", request(model))));
  const listed = answers.every(({ version }) => models.some((model) => model.version === version));
  if (!listed) await listModels(own); // one was replaced, and may have other labels
  const outputs = answers.map((answer) => answer.outputs[0]), failed = outputs.find((output) => output.error);
  if (failed) throw new Error(`Change the review or its aspects: ${failed.error}.`);
  own.rows = predictionRows(answers, models);
  own.problem = outputs[0].aspects.filter((aspect) => aspect.error)
    .map(({ error }) => `${error}: remove it, or select its words in the review.`).join(" ");
}

$("ask").onsubmit = (event) => {
  event.preventDefault();
  addTyped();
  run(predict);
};
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  run(listModels);
};
$("add").onclick = () => addTyped("Type an aspect first.");
$("add-selection").onclick = () => addSelection("Select words in the review first.");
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
$("ask").oninput = window.onpageshow = () => update();
run(listModels);
