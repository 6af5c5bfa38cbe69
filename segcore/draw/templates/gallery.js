// The photos, a page at a time, and the dialog that shows one. Names only ever enter the page as text.

const $ = (id) => document.getElementById(id);
const { cards, decoder } = JSON.parse($("data").textContent); // the cards come least certain first
const PAGE_SIZE = 30;
let page = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function layers(card, names) {
  const images = names.map((name) => element("img", { src: card[name], className: name, alt: "" }));
  return element("span", { className: "layers" }, ...images);
}

function caption(...texts) {
  return element("span", { className: "caption" }, ...texts.map((text) => element("span", {}, text)));
}

function cardButton(card, ...notes) {
  const properties = { className: "card", title: card.name, onclick: () => showDetail(card) };
  return element("button", properties, layers(card, ["photo", "parts", "doubt"]), caption(card.name, ...notes));
}

function showDetail(card) {
  const views = { Photo: ["photo"], Parts: ["photo", "parts"], Uncertainty: ["photo", "doubt"] };
  const figures = Object.entries(views).map(([title, names]) =>
    element("figure", {}, layers(card, names), caption(title)),
  );
  $("detail-name").textContent = card.name;
  $("detail-views").replaceChildren(...figures);
  $("detail-numbers").textContent = `Confidence ${card.confidence.toFixed(2)} · v = (${card.v.join(", ")})`;
  $("detail-explore").onclick = () => {
    $("detail").close();
    moveTo(card.v);
    $("explore").scrollIntoView();
  };
  $("detail").showModal();
}

function listedCards() {
  const wanted = $("search").value.toLowerCase();
  const listed = cards.filter((card) => card.name.toLowerCase().includes(wanted));
  if ($("order").value === "sure") listed.reverse();
  if ($("order").value === "given") listed.sort((a, b) => a.index - b.index);
  return listed;
}

function showPage(number) {
  page = number;
  const listed = listedCards();
  const start = page * PAGE_SIZE;
  const shown = listed.slice(start, start + PAGE_SIZE);
  const end = start + shown.length;
  $("gallery").replaceChildren(...shown.map((card) => cardButton(card, card.confidence.toFixed(2))));
  $("position").textContent = shown.length ? `${start + 1} to ${end} of ${listed.length}` : "No photos";
  $("previous").disabled = page === 0;
  $("next").disabled = end >= listed.length;
}

function turnPage(step) {
  showPage(page + step);
  $("photos").scrollIntoView();
}

function showView(chosen) {
  for (const button of $("views").children) button.setAttribute("aria-pressed", button === chosen);
  $("gallery").dataset.view = chosen.dataset.view;
  $("doubt-key").hidden = chosen.dataset.view !== "doubt";
}

for (const button of $("views").children) button.onclick = () => showView(button);
$("search").oninput = $("order").onchange = () => showPage(0);
$("previous").onclick = () => turnPage(-1);
$("next").onclick = () => turnPage(1);
$("detail").onclick = (event) => event.target === $("detail") && $("detail").close();
showPage(0);
