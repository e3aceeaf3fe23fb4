import { canvas } from '../charts.js';
import { h } from '../dom.js';
import { number, time } from '../format.js';
import { sign, spelt, tally, tone } from '../parts.js';

/** @type {Record<string, string>} */
const ruleNotes = { ended: '; any end will do', not_failed: '; a skip will do', failed: '; only a failure will do' };

const most = 8;

function box(job, tag = job.id ? 'a' : 'span') {
  const text = `${job.status ? spelt(job.status) : job.absence} · ${time(job.scheduled_at)}`;
  const title = `${job.task}: ${text}${ruleNotes[job.rule] ?? ''}`;
  return h(`${tag}.node.${tone(job.status)}`, { href: tag === 'a' && `/jobs/${job.id}`, 'data-key': job.id, title },
    sign(job.status), h('span', h('strong', job.task), h('small', text)));
}

// side draws the worst off, and sums up the rest.
function side(neighbours, noun) {
  const shown = neighbours.items.slice(0, most), rest = neighbours.count - shown.length;
  const boxes = shown.map((job) => box(job));
  if (rest > 0) boxes.push(h('span.node.rest', h('span', h('strong', `${number(rest)}${neighbours.more ? '+' : ''} more ${noun}`), h('small', `In all: ${tally(neighbours.counts)}`))));
  return { size: boxes.length, shown, column: h('div.side', { role: 'group', 'aria-label': noun }, boxes.length > 0 ? boxes : h('span.quiet', `No ${noun}`)) };
}

export function graph(job, { parents, children }) {
  const above = side(parents, 'parents'), below = side(children, 'children'), rows = Math.max(above.size, below.size, 1);
  const edges = ({ size, shown }, x) => h('div.edges', canvas(Array.from({ length: size }, (_, i) => {
    const y = (100 * ((rows - size) / 2 + i + 0.5)) / rows;
    return h(ruleNotes[shown[i]?.rule] ? 'path.loose' : 'path', { d: `M${x} ${y}C50 ${y} 50 50 ${100 - x} 50` });
  })));
  const others = [...parents.items.slice(most), ...children.items.slice(most)];
  return [
    h('div.graph', above.column, edges(above, 0), h('div.side.self', box(job, 'span')), edges(below, 100), below.column),
    others.length > 0 && h('details', h('summary', `${others.length} of the others`), h('div.others', others.map((other) => box(other)))),
  ];
}
