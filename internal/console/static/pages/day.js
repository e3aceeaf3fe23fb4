import { act, named, rerun } from '../actions.js';
import { address, get, post, query } from '../api.js';
import { legend, progress } from '../charts.js';
import { h } from '../dom.js';
import { addDays, cluster, count, number, sum, time, wall } from '../format.js';
import { action, badge, card, counted, empty, heading, isOtherTeams, jobLink, jobsOf, link, sign, spelt, table } from '../parts.js';

export async function load(page) {
  const path = address`/days/${page.name || 'today'}`;
  const [day, failures, forecast] = await Promise.all([get(path), get(`${path}/failures`), loadForecast(page)]);
  return { day, failures, forecast };
}

// loadForecast does not hold the page up for a node's first forecast of a large day.
function loadForecast({ state }) {
  state.asking ??= get('/forecast', { recent: true, limit: 12 }).catch((problem) => ({ problem })).then((forecast) => Object.assign(state, { forecast, asking: null }));
  return Promise.race([state.asking, new Promise((done) => setTimeout(done, 200))]).then(() => state.forecast);
}

export function view({ day, failures, forecast }, page) {
  const title = { [cluster.today]: 'Today', [addDays(cluster.today, -1)]: 'Yesterday', [addDays(cluster.today, 1)]: 'Tomorrow' }[day.day];
  const ahead = day.day >= cluster.today;
  return [
    heading(title ?? day.day, h('span.quiet', title && `${day.day} · `, cluster.timezone),
      h('span.tools', h('a.button', { href: `/days/${addDays(day.day, -1)}` }, '‹ Earlier'), h('a.button', { href: `/days/${addDays(day.day, 1)}` }, 'Later ›'))),
    sum(day.counts) === 0 ? card('No jobs', null, nothing(day)) : [
      counted(day.counts, (status) => `/jobs${query({ day: day.day, status })}`),
      card('What is broken', failures.count > failures.items.length && link(`/jobs${query({ day: day.day, status: 'failed' })}`, `${failures.items.length} of ${number(failures.count)} causes`),
        broken(day, failures.items, page)),
    ],
    h('div.columns',
      h('div', ahead ? card(day.day === cluster.today ? 'Deadlines' : 'All deadlines up to tomorrow', forecast?.counts && outlooks(forecast), deadlines(forecast)) : null,
        card('Builds', null, build(title ?? 'This day', day.day, day.build, page), build(day.day === cluster.today ? 'Tomorrow' : 'The day after', addDays(day.day, 1), day.next_build, page))),
      day.build?.jobs > 0 && card('Progress', legend({ Succeeded: 'actual', Usual: 'usual' }), h('p', pace(day)), progress(day))),
  ];
}

function nothing(day) {
  if (day.build?.status === 'built') return empty('No task fires on this day. Write a task file, and run `taierd apply FILE`.');
  return day.day >= cluster.today ? empty('This day is not built yet.') : empty('This day was never built.', link('/backfills', 'Backfill it'));
}

function broken(day, items, page) {
  if (items.length === 0) return empty(day.build?.purged_at ? 'Its jobs have been purged.' : 'Nothing has failed.');
  return table(items, {
    'Root cause': (f) => [jobLink(f.job), f.job.kind !== 'cycle' && h('span.quiet', ` ${f.job.kind}`), h('div.phone.clamped', f.job.reason), f.jobs > 1 && h('div', link(jobsOf(f.job.task, { day: f.job.day, status: f.job.status }), `and ${number(f.jobs - 1)} more of its jobs`))],
    'Status.minor': (f) => badge(f.job.status),
    'Why.reason.minor': (f) => h('div.clamped', f.job.reason),
    'Blocks.number': (f) => (f.blocked ? h('strong', count(f.blocked, 'job').replace(' ', f.blocks_more ? '+ ' : ' ')) : '–'),
    '.number': (f) => !isOtherTeams(f.job) && action('Rerun…', async () => rerun(page, await selection(f))),
  }, (f) => f.job.id);
}

// selection is a failure's jobs: a filter, unless that would take in those of another kind or backfill.
async function selection({ job, jobs }) {
  if (jobs === 1) return named(job.id);
  const filter = { day: job.day, task: job.task, status: job.status }, { items } = await get('/jobs', { ...filter, limit: 10_000 });
  const own = items.filter((j) => j.kind === job.kind && j.backfill === job.backfill);
  return own.length === items.length ? filter : named(...own.map((j) => j.id));
}

const outlooks = (forecast) => h('span.quiet', { title: `The forecast of ${time(forecast.at)}` },
  ['missed', 'blocked', 'late', 'close', 'unknown', 'on_time'].filter((o) => forecast.counts[o]).map((o) => `${number(forecast.counts[o])} ${spelt(o)}`).join(' · '));

function deadlines(forecast) {
  if (!forecast) return empty('The forecast is being worked out.');
  if (forecast.problem) return h('p.notice.warn', `There is no forecast, since ${forecast.problem.message}.`);
  if (forecast.items.length === 0) return empty('None is ahead. A task gets one with a key such as `deadline: "07:00"`.');
  const troubled = forecast.items.filter((d) => d.outlook !== 'on_time').length;
  return [
    h('ul.rows', forecast.items.slice(0, Math.max(troubled, 4)).map((d) => h('li', { 'data-key': d.job_id },
      h('div', badge(d.outlook), jobLink(d), h('span.tools', link(`/timeline/${d.job_id}`, `due ${time(d.deadline_at)}`))), h('div.quiet', d.text)))),
    forecast.next_cursor && empty('`taierd forecast` lists them all.'),
  ];
}

function build(label, day, b, page) {
  const now = () => act(page, () => post('/builds', { day }).then((built) => `${day} is ${built.status}.`));
  return [
    h('div.line', h('span.name', label), b ? [badge(b.status), h('span.quiet', `${count(b.jobs, 'job')} of ${count(b.tasks, 'task')}`)]
      : [h('span.badge.idle', sign('waiting'), 'not built'),
        day >= cluster.today && !isOtherTeams({}) && h('span.tools', action('Build now', now))]),
    b?.failures.slice(0, 3).map((f) => h('p.notice.warn', `${f.task}: ${f.error}`)),
  ];
}

function pace(day) {
  const percent = (share) => `${Math.floor(100 * Math.min(Math.max(share, 0), 1) + 1e-6)}%`, last = day.progress.length - 1;
  if (last < 0) return h('span.quiet', 'It has not begun.');
  // The quarter of an hour that is under way counts in part.
  const part = Math.min((Date.parse(cluster.now) - Date.parse(day.starts_at)) / 900_000 - last, 1), before = day.usual[last - 1] ?? 0;
  return [h('strong', percent(day.progress[last])), ' of its cycle jobs have succeeded', day.usual.length > 0
    ? [', against the usual ', h('strong', percent(before + part * (day.usual[last] - before))), '.'] : '. There is no earlier day to compare with.',
  h('span.quiet', ` Times are ${wall(day.starts_at).zone}.`)];
}
