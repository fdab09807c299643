// Draws the predictions. Users' text only ever becomes text nodes, and offsets count code points.
const SVG = "http://www.w3.org/2000/svg";
const MEANINGS = {
  mask: "how near each word is, by a bell curve of width σ",
  focus: "how near each word is",
  self_attention: "what the aspect reads among the words near it",
  graph_attention: "what the aspect reads along the sentence's tree",
  edge_attention: "the weight of each word's path from the aspect",
  relation_attention: "the weight of each word's grammatical relation",
  any_aspect: "how likely each word is to be in any aspect",
  opinion: "how likely each word is to be in an opinion about this aspect",
};
const SHOWN_FIRST = ["opinion", "graph_attention", "self_attention"];

const OWN_COLOURS = 6;
let colours = new Map();

/** Map labels to CSS classes. A label is the user's text, so it is never used as a class. Ordered labels are coloured by polarity. */
function coloursOf(models) {
  const side = (polarity) => ["negative", "neutral", "positive"][Math.sign(polarity) + 1];
  return new Map(models.flatMap(({ labels, polarities }) => labels.map((label, index) => {
    const onScale = Object.hasOwn(polarities, label) && (polarities[label] !== 0 || label === "neutral");
    return [label, onScale ? side(polarities[label]) : `own-${index % OWN_COLOURS}`];
  })));
}

export function make(tag, attributes = {}, ...children) {
  const drawn = ["svg", "path", "text"].includes(tag);
  const node = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** The weight that gets the full colour. It is 1 for probabilities and shares, so that a colour means one value. */
function topOfScale(words, series) {
  const peak = Math.max(...words.map((word) => word.weights[series] ?? 0));
  return series === "mask" ? peak || 1 : Math.max(peak, 1); // the mask is a density, whose height depends on σ
}

function heatMap(characters, aspect, series, top) {
  const { words } = aspect.explanation;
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

const pretty = (name) => name.replaceAll("_", " ").replace("sigma", "σ");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const note = (...parts) => make("p", { class: "note" }, ...parts);

function weights(characters, aspect) {
  const series = Object.keys(aspect.explanation.words[0].weights);
  const choice = make("select", {}, ...series.map((name) => make("option", { value: name }, pretty(name))));
  const heat = make("p", { class: "heat" }), key = note();
  choice.value = SHOWN_FIRST.find((name) => series.includes(name)) ?? series.at(-1);
  choice.onchange = () => {
    const top = topOfScale(aspect.explanation.words, choice.value);
    const [low, high] = top === 1 ? ["0%", "100%"] : ["0", top.toPrecision(2)];
    heat.replaceChildren(...heatMap(characters, aspect, choice.value, top));
    key.replaceChildren(`${low} `, make("span", { class: "ramp" }), ` ${high}: ${MEANINGS[choice.value] ?? "the model's attention"}`);
  };
  choice.onchange();
  return series.length ? [make("label", { class: "note" }, "Heat map of ", choice), heat, key] : [heat];
}

function scoreBars({ scores }) {
  return make("div", { class: "scores" }, ...Object.entries(scores).flatMap(([label, score]) => {
    const bar = make("div", { class: `bar ${colours.get(label)}` });
    bar.style.width = `${100 * score}%`;
    return [make("span", {}, label), bar, make("span", {}, percent(score))];
  }));
}

function details(characters, aspect) {
  if (aspect.unnamed) return [scoreBars(aspect), note(`The chance that these words hold such an opinion is ${percent(aspect.confidence)}.`)];
  const { words, values, aspects: peers } = aspect.explanation;
  const listed = (numbers) => Object.entries(numbers).map(([name, value]) => `${pretty(name)} ${value.toFixed(2)}`).join(", ");
  const hasTree = words.some((word) => word.head >= 0);
  const notes = [
    hasTree && "Arcs show the sentence's grammar; the blue ones touch the aspect.",
    aspect.confidence !== undefined && `The chance that exactly these words are an aspect is ${percent(aspect.confidence)}.`,
    listed(values) + ("sigma" in values ? ": the larger σ is, the further from the aspect the model reads." : ""),
    peers.map((peer) => `${peer.term}: ${listed(peer.weights)}`).join(" · "),
  ];
  return [scoreBars(aspect), ...weights(characters, aspect), hasTree ? arcs(words) : "",
    ...notes.filter(Boolean).map((text) => note(text))];
}

function card(characters, aspect, model) {
  const owner = make("small", { class: "owner" }, model);
  if (!aspect) return make("article", {}, owner, note("This model did not find this."));
  if (aspect.error) return make("article", {}, owner, make("h3", {}, aspect.term ?? ""), make("p", { class: "error" }, aspect.error));
  const facts = [aspect.unnamed && "about no named aspect", aspect.topic && `topic: ${aspect.topic}`, aspect.category, ...(aspect.opinions ?? []).map(({ term }) => `“${term}”`), aspect.warning];
  const summary = make("summary", {}, make("h3", {}, aspect.unnamed ? `“${aspect.term}”` : aspect.term, make("span", { class: `label ${colours.get(aspect.label)}` }, aspect.label)),
    " ", make("small", {}, facts.filter(Boolean).join(" · ")));
  return make("article", {}, owner, make("details", {}, summary, ...details(characters, aspect)));
}

/** Open or close a row's details for all compared models, and scroll the arcs to the aspect. */
function setOpen(row, open) {
  for (const part of row.querySelectorAll("details")) part.open = open;
  for (const box of open ? row.querySelectorAll(".arcs") : []) {
    box.scrollLeft = box.querySelector("text.target")?.getAttribute("x") - box.clientWidth / 2;
  }
}

// One sentence may be the evidence of two opinions, so an opinion's place includes its label.
const place = (aspect) => (aspect.error ? `?${aspect.term}` : `${aspect.start}-${aspect.end}${aspect.unnamed ? ` ${aspect.label}` : ""}`);

/** An output's aspects, and its opinions about no named aspect, which are drawn alike. */
const mentions = ({ aspects, opinions = [] }) => [...aspects, ...opinions.map((opinion) => ({ ...opinion, unnamed: true }))];

function markedReview(characters, aspects, rows) {
  const classified = aspects.filter((aspect) => !aspect.error).sort((a, b) => a.end - a.start - (b.end - b.start));
  const opinions = classified.flatMap((aspect) => aspect.opinions ?? []);
  const edges = [...new Set([0, characters.length, ...[...classified, ...opinions].flatMap(({ start, end }) => [start, end])])];
  edges.sort((a, b) => a - b);
  return make("p", { class: "review" }, ...edges.slice(1).map((end, index) => {
    const start = edges[index], text = characters.slice(start, end).join("");
    const holds = (span) => span.start <= start && start < span.end;
    const aspect = classified.find(holds);
    if (!aspect) return opinions.some(holds) ? make("span", { class: "opinion" }, text) : text;
    const link = make("a", { href: "#", class: `mark ${colours.get(aspect.label)}${aspect.unnamed ? " unnamed" : ""}`, title: aspect.label }, text);
    link.onclick = (event) => {
      event.preventDefault();
      const row = rows.get(place(aspect));
      setOpen(row, true);
      row.querySelector("summary").focus();
      row.scrollIntoView({ block: "nearest" });
    };
    return link;
  }));
}

/** A row for each aspect and a column for each model, so that what is compared stays side by side. */
export function predictionRows(answers, models) {
  colours = coloursOf(models.filter(({ name }) => answers.some((answer) => answer.model === name)));
  const outputs = answers.map((answer) => answer.outputs[0]), characters = [...outputs[0].text];
  const inOrder = outputs.flatMap(mentions).sort((a, b) => (a.start ?? 1e9) - (b.start ?? 1e9));
  const rows = new Map([...new Set(inOrder.map(place))].map((at) => {
    const row = make("div", { class: "columns" }, ...outputs.map((output, column) =>
      card(characters, mentions(output).find((aspect) => place(aspect) === at), answers.length > 1 ? answers[column].model : "")));
    row.addEventListener("toggle", ({ target }) => setOpen(row, target.open), true);
    return [at, row];
  }));
  const reviews = answers.map(({ model, version, outputs: [output] }) =>
    make("section", {}, make("h2", {}, model, " ", make("small", {}, version)),
      markedReview(characters, mentions(output), rows),
      mentions(output).length ? "" : note(`The model found no aspect${output.opinions ? " or opinion" : ""}.`),
      ...(output.categories ?? []).filter(({ category }) => !output.opinions?.some((opinion) => opinion.category === category))
        .map(({ category, label }) => note(`Not named in the text: ${category}, ${label}.`))));
  const marks = [...colours].reverse().flatMap(([label, colour]) => [make("span", { class: `mark ${colour}` }, label), " "]);
  const hasOpinions = inOrder.some((aspect) => aspect.opinions?.length);
  const key = note(...marks, hasOpinions ? make("span", { class: "opinion" }, "opinion") : "", " Click a coloured phrase for its details.");
  return [make("div", { class: "columns" }, ...reviews), rows.size ? key : "", ...rows.values()];
}
