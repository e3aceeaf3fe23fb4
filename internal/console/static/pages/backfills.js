import { ask, staleWarning, warnings } from '../actions.js';
import { address, get, post } from '../api.js';
import { h } from '../dom.js';
import { addDays, cluster, count, number, time } from '../format.js';
import { badge, card, empty, field, heading, link, mayAct, meter, pager, table, tally, tick } from '../parts.js';

export const load = ({ fields }) => get('/backfills', { cursor: fields.cursor, limit: 20 });

export const view = (list, page) => [
  heading('Backfills'),
  card('Run tasks over past days', null, form(page)),
  h('section.card', list.items.length === 0 ? empty('There has been no backfill. Name some tasks and days above, and a dry run shows what would run.') : table(list.items, {
    Name: (b) => link(address`/backfills/${b.name}`, b.name),
    Status: (b) => badge(b.status),
    'Days.when.minor': (b) => `${b.from} to ${b.to}`,
    'Progress.wide': (b) => [meter(b.counts, b.jobs), h('small.quiet', tally(b.counts))],
    'Started.when.minor': (b) => `${time(b.created_at)} by ${b.actor}`,
  }, (b) => b.id), pager(page.fields, list)),
];

function form(page) {
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = Object.fromEntries(new FormData(event.target));
    start(page, {
      ...typed, name: typed.name.trim(), tasks: typed.tasks.split(/[\s,]+/).filter(Boolean), parallel: Number(typed.parallel),
      downstream: !!typed.downstream, newest_first: !!typed.newest_first, overlap: !!typed.overlap,
      missing: !!typed.missing, assume_done: !!typed.assume_done,
    });
  };
  return h('form.filters', { onsubmit },
    field('Tasks', { name: 'tasks', type: 'search', required: true, value: page.fields.tasks, placeholder: 'extract, load_*' }),
    field('From', { name: 'from', type: 'date', required: true, value: addDays(cluster.today, -7) }),
    field('To', { name: 'to', type: 'date', required: true, value: addDays(cluster.today, -1) }),
    field('Days at once', { name: 'parallel', type: 'number', min: 1, required: true, value: 4 }),
    field('Name', { name: 'name', placeholder: 'Optional', size: 12 }),
    tick('Downstream', { name: 'downstream' }), tick('Newest first', { name: 'newest_first' }),
    tick('Let days of one task overlap', { name: 'overlap' }),
    tick('Only what has no job', { name: 'missing' }), tick('Assume parents with no job are done', { name: 'assume_done' }),
    h('button.primary', { disabled: !mayAct(), title: mayAct() ? null : 'This needs the role operator' }, 'Dry run…'));
}

/** @param {{blocked: {count: number}, missing_parents: string[], missing_parents_count: number}} plan */
function missingParents(plan) {
  const parents = count(plan.missing_parents_count, 'parent slot');
  const effect = plan.blocked.count > 0 ? `will block ${count(plan.blocked.count, 'job')}` : 'will count as done';
  return `${parents} with no job ${effect}, such as ${plan.missing_parents.slice(0, 3).join(', ')}.`;
}

const start = (page, request) => ask(page, {
  question: 'Start this backfill?',
  verb: 'Start',
  async preview() {
    const plan = await post('/backfills', { ...request, dry_run: true }), tasks = Object.entries(plan.jobs_by_task);
    return [
      h('p', `${count(plan.jobs, 'job')} of ${count(tasks.length, 'task')}, over ${count(plan.days, 'day')} from ${plan.from} to ${plan.to}.`),
      warnings(plan.notes),
      plan.missing_parents_count > 0 && warnings([missingParents(plan)]),
      staleWarning(plan.stale),
      table(plan.ranges.slice(0, 50), {
        Task: (r) => r.task, 'Jobs.number': (r) => number(r.jobs), 'First.when': (r) => time(r.first), 'Last.when': (r) => time(r.last),
      }),
      plan.ranges.length > 50 && h('p.quiet', `and ${number(plan.ranges.length - 50)} more`),
    ];
  },
  async run() {
    const plan = await post('/backfills', request);
    page.go(address`/backfills/${plan.name}`);
    return `Started ${plan.name}.`;
  },
});
