// Places a job's vertices in columns from left to right.

export const BOX = { width: 232, height: 68 };
const GAP = { x: 84, y: 16 };
const PASSAGE = 8; // the height kept free for an edge that passes through a column

/**
 * Returns the size of the drawing, a box { vertex, x, y } for each vertex, and each edge
 * as the places that it runs through, from its first box to its last.
 */
export function layOut(graph) {
  const columns = [];
  const add = (column, place) => {
    (columns[column] ??= []).push(place);
    return Object.assign(place, { column, x: column * (BOX.width + GAP.x) });
  };
  const depths = depthsOf(graph);
  const boxes = new Map(graph.map((vertex) => [vertex.name, add(depths.get(vertex.name), { vertex, height: BOX.height, inputs: [] })]));
  const edges = [];
  for (const to of boxes.values()) {
    for (const input of new Set(to.vertex.inputs)) {
      const places = [boxes.get(input)];
      for (let column = places[0].column + 1; column < to.column; column++) {
        places.push(add(column, { height: PASSAGE, inputs: [places.at(-1)] }));
      }
      to.inputs.push(places.at(-1));
      edges.push([...places, to]);
    }
  }
  columns.forEach(stack);
  const places = columns.flat();
  const top = Math.min(...places.map((p) => p.y - p.height / 2));
  for (const place of places) place.y -= top;
  return {
    width: columns.length * (BOX.width + GAP.x) - GAP.x,
    height: Math.max(...places.map((p) => p.y + p.height / 2)),
    boxes: [...boxes.values()],
    edges,
  };
}

// Each vertex stands one column after its deepest input, and all sinks in the last.
function depthsOf(graph) {
  const depths = new Map();
  for (const v of graph) depths.set(v.name, Math.max(-1, ...v.inputs.map((input) => depths.get(input))) + 1);
  const last = Math.max(1, ...depths.values());
  for (const v of graph) if (v.role === "sink") depths.set(v.name, last);
  return depths;
}

const mean = (numbers) => numbers.reduce((a, b) => a + b, 0) / numbers.length;

// Orders a column by where its inputs are, which keeps edges from crossing, and centres it on them.
function stack(column) {
  const pull = (place) => (place.inputs.length ? mean(place.inputs.map((input) => input.y)) : Number.MAX_VALUE);
  column.sort((a, b) => pull(a) - pull(b));
  let y = 0;
  for (const place of column) {
    place.y = y + place.height / 2;
    y += place.height + GAP.y;
  }
  const fed = column.filter((place) => place.inputs.length);
  const shift = fed.length ? mean(fed.map(pull)) - mean(column.map((place) => place.y)) : 0;
  for (const place of column) place.y += shift;
}
