// The shape at v, decoded here from the model's linear map, with the scatter of v and the nearest photos.

const N_NEAREST = 6;
const nLatent = decoder.scales.length - 1;
const nParts = decoder.colours.length;
const planes = new Int16Array(bytesOf(decoder.planes).buffer);
const linear = new Float32Array(decoder.height * decoder.width * nParts);
const v = new Array(nLatent).fill(0);
const reach = axisReach();
const sliders = v.map((_, axis) => addSlider(axis));
let nearestKey = null;
let frameRequested = false;

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

// Far enough for nearly every photo. The few beyond are drawn on the frame.
function axisReach() {
  const farthest = Float32Array.from(cards, (card) => Math.max(...card.v.map(Math.abs))).sort();
  return Math.max(3, Math.ceil(farthest[Math.floor(0.95 * farthest.length)] ?? 0));
}

function addSlider(axis) {
  const input = element("input", { type: "range", min: -reach, max: reach, step: 0.01, value: 0 });
  const output = element("output", {});
  input.oninput = () => moveTo({ [axis]: input.valueAsNumber });
  $("sliders").append(element("label", {}, `v${axis + 1}`, input, output));
  for (const id of ["across", "up"]) $(id).add(new Option(`v${axis + 1}`, axis));
  return { input, output };
}

// The parts' probabilities at v, interleaved pixel by pixel.
function decode() {
  linear.fill(0);
  [1, ...v].forEach((value, plane) => {
    const weight = value * decoder.scales[plane];
    const start = plane * linear.length;
    if (weight) for (let i = 0; i < linear.length; i++) linear[i] += weight * planes[start + i];
  });
  return decoder.link === "clip" ? linear.map((value) => Math.min(1, Math.max(0, value))) : softmax(linear);
}

function softmax(masks) {
  for (let start = 0; start < masks.length; start += nParts) {
    let top = 0;
    for (let l = 0; l < nParts; l++) top = Math.max(top, masks[start + l]);
    let total = Math.exp(-top);
    for (let l = 0; l < nParts; l++) total += masks[start + l] = Math.exp(masks[start + l] - top);
    for (let l = 0; l < nParts; l++) masks[start + l] /= total;
  }
  return masks;
}

function drawShape() {
  const proba = decode();
  const only = $("part").selectedIndex;
  const image = new ImageData(decoder.width, decoder.height);
  for (let pixel = 0; pixel < proba.length / nParts; pixel++) {
    let [red, green, blue, alpha] = [0, 0, 0, 0];
    for (let l = 0; l < nParts; l++) {
      const weight = !only || only === l + 1 ? proba[pixel * nParts + l] : 0;
      red += weight * decoder.colours[l][0];
      green += weight * decoder.colours[l][1];
      blue += weight * decoder.colours[l][2];
      alpha += weight;
    }
    image.data.set([red / alpha, green / alpha, blue / alpha, 255 * alpha], 4 * pixel);
  }
  $("shape").getContext("2d").putImageData(image, 0, 0);
}

// Where a vector falls in the scatter, as fractions of its width and height from the top left.
function place(vector) {
  const fraction = (value) => Math.min(1, Math.max(0, 0.5 + value / (2 * reach)));
  return [fraction(vector[$("across").value]), nLatent > 1 ? fraction(-vector[$("up").value]) : 0.5];
}

function drawScatter() {
  const side = $("plane").clientWidth;
  const style = getComputedStyle(document.body);
  $("scatter").width = $("scatter").height = side * devicePixelRatio;
  const pen = $("scatter").getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  drawRuler(pen, side, style);
  pen.fillStyle = style.getPropertyValue("--accent");
  pen.globalAlpha = cards.length > 500 ? 0.35 : 0.7;
  for (const card of cards) {
    const [x, y] = place(card.v);
    pen.beginPath();
    pen.arc(x * side, y * side, cards.length > 500 ? 2 : 4, 0, 2 * Math.PI);
    pen.fill();
  }
  moveTo({});
}

function drawRuler(pen, side, style) {
  const step = Math.ceil(reach / 5);
  pen.font = `11px ${style.fontFamily}`;
  for (let value = step * Math.ceil((1 - reach) / step); value < reach; value += step) {
    const at = Math.round(side * (0.5 + value / (2 * reach)));
    pen.fillStyle = style.getPropertyValue("--line");
    pen.fillRect(at, 0, 1, side);
    if (nLatent > 1) pen.fillRect(0, side - at, side, 1);
    pen.fillStyle = style.getPropertyValue("--quiet");
    pen.fillText(value, at + 4, side - 6);
    if (nLatent > 1) pen.fillText(value, 6, side - at - 4);
  }
}

function showNearest() {
  const best = [];
  for (const card of cards) {
    let distance = 0;
    for (let axis = 0; axis < nLatent; axis++) distance += (card.v[axis] - v[axis]) ** 2;
    if (best.length === N_NEAREST && distance >= best.at(-1).distance) continue;
    best.push({ card, distance });
    best.sort((a, b) => a.distance - b.distance).splice(N_NEAREST);
  }
  const key = best.map(({ card }) => card.index).join();
  if (key !== nearestKey) $("nearest").replaceChildren(...best.map(({ card }) => cardButton(card)));
  nearestKey = key;
}

function drawFrame() {
  frameRequested = false;
  const [x, y] = place(v);
  Object.assign($("handle").style, { left: `${100 * x}%`, top: `${100 * y}%` });
  sliders.forEach(({ input, output }, axis) => (input.value = output.value = v[axis].toFixed(2)));
  drawShape();
  showNearest();
}

// Sets the given axes of v, and redraws once however many moves come before the next frame.
function moveTo(values) {
  Object.assign(v, values);
  if (!frameRequested) requestAnimationFrame(drawFrame);
  frameRequested = true;
}

function drag(event) {
  const box = $("plane").getBoundingClientRect();
  const value = (fraction) => reach * Math.min(1, Math.max(-1, 2 * fraction - 1));
  moveTo({
    [$("up").value]: value((box.bottom - event.clientY) / box.height),
    [$("across").value]: value((event.clientX - box.left) / box.width),
  });
}

function standardNormal() {
  return Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
}

Object.assign($("shape"), { width: decoder.width, height: decoder.height });
$("up").value = Math.min(1, nLatent - 1);
$("plane").onpointerdown = (event) => {
  $("plane").setPointerCapture(event.pointerId);
  drag(event);
};
$("plane").onpointermove = (event) => $("plane").hasPointerCapture(event.pointerId) && drag(event);
$("across").onchange = $("up").onchange = drawScatter;
$("part").onchange = drawShape;
$("mean").onclick = () => moveTo(v.map(() => 0));
$("random").onclick = () => moveTo(v.map(standardNormal));
new ResizeObserver(drawScatter).observe($("plane"));
matchMedia("(prefers-color-scheme: dark)").onchange = drawScatter;
