// Opens the quotes behind a number. A review's text only ever becomes a text node, so it cannot inject HTML.
const { names, quotes, by } = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog"), MOST = 50;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function matches(asked, [topic, label, group, month, words]) {
  if (topic !== +asked.topic || (asked.label && label !== asked.label) || (asked.word && !words.includes(asked.word))) return false;
  if (asked.group) return (group === +asked.group) !== Boolean(asked.rest);
  if (asked.month || asked.since) return month && (asked.month ? month === asked.month : month >= asked.since) !== Boolean(asked.rest);
  return true;
}

function title({ topic, label, word, group, month, since, rest }) {
  const part = group ? `${by} ${rest ? "not " : ""}${names.group[group]}`
    : month ? `${rest ? "not " : ""}in ${month}` : since && `${rest ? "before" : "since"} ${since}`;
  return [names.topic[topic], label, word && `“${word}”`, part].filter(Boolean).join(" · ");
}

function show(asked) {
  const matching = quotes.filter((quote) => matches(asked, quote)).slice(0, MOST);
  dialog.querySelector("h2").textContent = title(asked);
  dialog.querySelector("p").textContent = matching.length
    ? "The most typical quotes come first. mentions.csv has every one."
    : "This page has no such quote. mentions.csv has every mention.";
  dialog.querySelector("div").replaceChildren(...matching.map(([, label, , , , row, parts]) => {
    const text = element("span", "", ...parts.map(([part, kind]) => (kind ? element("span", kind, part) : part)));
    text.dir = "auto";
    return element("blockquote", label, text, " ", element("cite", "", `${label}, row ${row}`));
  }));
  dialog.showModal();
  dialog.scrollTop = 0;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-topic]"), link = event.target.closest('a[href^="#topic-"]');
  if (button) {
    event.preventDefault();
    show(button.dataset);
  } else if (event.target === dialog) {
    dialog.close();
  }
  for (let part = link && document.querySelector(link.hash); part; part = part.parentElement.closest("details")) part.open = true;
});
