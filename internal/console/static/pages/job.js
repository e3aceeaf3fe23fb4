import { act, hold, kill, mark, named, rerun, skipWait } from '../actions.js';
import { address, get, post } from '../api.js';
import { h } from '../dom.js';
import { number, time, took } from '../format.js';
import {
  action, badge, card, facts, heading, isOtherTeams, jobLink, link, notes, outlineNotice, table, taskLink, tone,
} from '../parts.js';
import { graph } from './job_graph.js';
import { loadLog, log } from './job_log.js';
import { stages } from './job_stages.js';

export async function load(page) {
  const path = address`/jobs/${page.name}`, { step, partition } = page.fields;
  const [job, why, neighbours, tries] = await Promise.all([
    get(path), get(`${path}/why`), get(`${path}/neighbours`), step && partition && get(`${path}/stage-tasks`, { step, partition, limit: 10_000 }),
  ]);
  return { job, why, neighbours, output: job.outline ? {} : await loadLog(page, job, tries?.items) };
}

export function view({ job, why, neighbours, output }, page) {
  const self = named(job.id), is = (...some) => some.includes(job.status);
  const askRerun = () => rerun(page, self, { staged: job.stages.length > 0, waits: job.wait.length > 0 });
  return [
    heading(job.task, h('span.quiet', time(job.scheduled_at, null)), badge(job.status), !isOtherTeams(job) && h('span.tools',
      is('queued') && action('Move to front', () => act(page, () => post(`/jobs/${job.id}/front`).then(() => 'It is next in its queue.'))),
      !is('running', 'waiting', 'queued') && action('Rerun…', askRerun, { primary: is('failed', 'killed', 'frozen') }),
      job.reason_code === 'sensor' && action('Stop waiting…', () => skipWait(page, job)),
      job.reason_code === 'held'
        ? action('Release', () => act(page, () => post('/release', self).then(() => 'Released.')), { primary: true })
        : is('waiting', 'queued', 'retrying') && action('Hold…', () => hold(page, job)),
      is('waiting', 'queued', 'running', 'retrying') && action('Kill…', () => kill(page, self)),
      !is('running', 'succeeded') && action('Mark success…', () => mark(page, job)))),
    job.outline && outlineNotice(job.team),
    explanation(job, why, page),
    why.notes?.map((about) => card(`About ${about.task}`, null, notes(about))),
    job.wait.length > 0 && card('Waits for', null, conditions(job.wait)),
    valuesCard('Variables', job.vars),
    valuesCard('Results', job.results),
    card('Parents and children', link(`/timeline/${job.id}`, 'Critical path'), graph(job, neighbours)),
    job.stages.length > 0 && card('Stages', null, stages(job, page)),
    log(output),
    h('div.columns',
      h('div', job.history.length > 0 && card('Attempts', null, attempts(job)), job.command && card('Command', h('span.quiet', `version ${job.version}`), h('pre', { tabindex: 0 }, job.command))),
      card('Details', null, facts({
        Task: taskLink(job.task), Team: job.team, Job: job.id,
        Kind: job.backfill ? link(address`/backfills/${job.backfill}`, `backfill ${job.backfill}`) : job.kind,
        Run: job.run && link(`/jobs?run=${job.run}`, `run ${job.run}`),
        Queue: job.queue, Node: job.node, Started: job.started_at && time(job.started_at), Ended: job.ended_at && time(job.ended_at), "Task's zone": job.timezone,
        ...Object.fromEntries(Object.entries(job.params ?? {}).map(([name, value]) => [`\${${name}}`, h('code', value)])),
      }))),
  ];
}

function explanation(job, why, page) {
  const { root, forecast } = why, elsewhere = root && root.id !== job.id;
  const jobsUp = why.path.length - 1;
  const rootPlace = jobsUp === 1 ? 'its parent' : `${number(jobsUp)} jobs up`;
  return h(`section.card.why.${tone(root?.status ?? job.status)}`, { 'aria-label': 'Why' },
    elsewhere && jobsUp > 0 && h('p.quiet', `The root cause is ${rootPlace}:`),
    h('p.verdict', why.text),
    ['parent_missing', 'day_missed'].includes(why.code) && h('p', why.advice),
    why.stale && h('div.line', action('Rerun all stale jobs…', () => rerun(page, { stale: true }), { primary: true })),
    elsewhere && why.log.length > 0 && h('pre', { tabindex: 0 }, why.log.join('\n')),
    why.holders.length > 0 && h('p.holders', 'In its way: ', why.holders.map(jobLink)),
    forecast && h('p', badge(forecast.outlook), ' ', link(`/timeline/${forecast.job_id}`, `${forecast.task} is due at ${time(forecast.deadline_at)}`), `: ${forecast.text}.`),
    elsewhere && h('div.line', h('a.button', { href: `/jobs/${root.id}` }, 'Open the root cause'),
      ['failed', 'killed', 'frozen'].includes(root.status) && !isOtherTeams(root)
        && action('Rerun it…', () => rerun(page, named(root.id)), { primary: true })));
}

const attempts = (job) => table(job.history.slice(-50).reverse(), {
  Log: (a) => h('a.when', { href: `?attempt=${a.attempt}`, 'data-stay': true }, `Attempt ${a.attempt}`),
  Outcome: (a) => [badge(a.outcome), a.cause && h('div.quiet', a.cause)],
  'Started.when': (a) => time(a.started_at),
  'Ran.number': took,
  'Node.minor': (a) => a.node,
});

/** @typedef {{condition: string, outcome?: string, found?: string, checked_at: ?string}} ConditionState */

/** @param {ConditionState[]} states */
function conditions(states) {
  return table(states, {
    'Condition.reason': (state) => state.condition,
    'Last check.reason': (state) => [
      state.outcome ? badge(state.outcome) : 'none yet',
      state.found && h('div.quiet', state.found),
    ],
    'Checked.when.minor': (state) => state.checked_at && time(state.checked_at),
  });
}

/**
 * @param {string} title
 * @param {Record<string, string>} values
 */
function valuesCard(title, values) {
  const rows = Object.entries(values);
  const columns = { Name: ([name]) => name, 'Value.reason': ([, value]) => h('code', value) };
  return rows.length > 0 && card(title, null, table(rows, columns));
}
