import { kill, named, rerun } from '../actions.js';
import { get } from '../api.js';
import { h } from '../dom.js';
import { cluster, number, pattern, time, took } from '../format.js';
import { action, badge, empty, field, filters, heading, isOtherTeams, link, pager, search, statusChoice, table } from '../parts.js';

// With no day it is today, but for a backfill or a run, whose days are its own.
const filter = ({ day, task, status, backfill, run }) => ({
  day: day || (backfill || run ? undefined : 'today'), task: pattern(task) || undefined, status, backfill, run,
});

export const load = ({ fields }) => get('/jobs', { ...filter(fields), cursor: fields.cursor })
  .catch((problem) => ([404, 422].includes(problem.status) ? { items: [], refusal: problem.message } : Promise.reject(problem)));

export function view(list, page) {
  const { fields, state } = page;
  const chosen = state.chosen ??= new Set();
  const choose = (jobs) => (event) => {
    for (const job of jobs) chosen[event.target.checked ? 'add' : 'delete'](job.id);
    page.redraw();
  };
  for (const id of chosen) list.items.some((job) => job.id === id) || chosen.delete(id);
  const done = () => chosen.clear(), none = chosen.size === 0;
  const own = list.items.filter((job) => !isOtherTeams(job));
  const selectAll = h('input', { type: 'checkbox', checked: !none && chosen.size === own.length, onchange: choose(own) });
  const showsToday = !fields.day && !fields.backfill && !fields.run;
  const shownDay = /^\d/.test(fields.day) ? fields.day : showsToday && cluster.today;
  return [
    heading('Jobs'),
    filters(page, search(fields), field('Day', { name: 'day', type: 'date', value: shownDay }),
      statusChoice(fields),
      fields.run && field('Run', { name: 'run', value: fields.run }),
      fields.backfill && field('Backfill', { name: 'backfill', value: fields.backfill })),
    h('section.card', list.items.length === 0 ? empty(list.refusal ? `Nothing fits: ${list.refusal}` : 'No job fits. Try another day, or fewer filters.') : [
      h('header', h('label.tick', selectAll, none ? 'Select all on this page' : `${number(chosen.size)} selected`),
        h('span.tools', action('Rerun…', () => rerun(page, named(...chosen), { done }), { disabled: none }), action('Kill…', () => kill(page, named(...chosen), { done }), { disabled: none }))),
      table(list.items, {
        '.narrow': (j) => !isOtherTeams(j) && h('input', {
          type: 'checkbox', 'aria-label': `Select ${j.task} of ${time(j.scheduled_at)}`, checked: chosen.has(j.id), onchange: choose([j]),
        }),
        Task: (j) => [link(`/jobs/${j.id}`, j.task), j.kind !== 'cycle' && h('span.quiet', ` ${j.kind}`), h('div.phone', time(j.scheduled_at))],
        'Scheduled.when.minor': (j) => time(j.scheduled_at),
        Status: (j) => badge(j.status),
        'Started.when.minor': (j) => time(j.started_at),
        'Ran.number.minor': took,
        ...(list.items.some((j) => j.team) && { 'Team.minor': (j) => j.team }),
        'Queue.minor': (j) => j.queue,
        'Why.reason.minor': (j) => j.reason,
      }, (j) => j.id),
    ], pager(fields, list)),
  ];
}
