import { act, ask } from '../actions.js';
import { address, get, post, query } from '../api.js';
import { h } from '../dom.js';
import { duration, sum, time } from '../format.js';
import {
  action, badge, card, empty, facts, heading, isOtherTeams, jobsOf, notes, outlineNotice, present, sign, tally, taskLink, tone,
} from '../parts.js';
import { schedule } from './tasks.js';

export async function load({ name }) {
  const [task, versions] = await Promise.all([get(address`/tasks/${name}`), get(address`/tasks/${name}/versions`, { limit: 10 })]);
  return { task, versions };
}

export const view = ({ task, versions }, page) => [
  heading(task.name, task.frozen && badge('frozen'),
    task.removed ? h('span.badge.idle', 'removed') : !isOtherTeams(task) && tools(task, page)),
  task.outline && outlineNotice(task.team),
  (task.description || task.runbook) && card('About', null, notes(task)),
  card('The last 35 days', h('span.quiet', 'Bars show the mean time of a success'), days(task)),
  h('div.columns',
    card('Definition', h('span.quiet', `version ${task.version}`), h('pre', { tabindex: 0 }, task.file)),
    h('div',
      card('Schedule', null, facts({
        Schedule: schedule(task), Zone: task.timezone, Owner: task.owner, Team: task.team, Deadline: task.deadline,
        Tags: task.tags?.join(', '),
        Next: task.next.length > 0 ? task.next.map((at) => h('div', time(at, null))) : 'never',
        Parents: task.depends && h('span.holders', task.depends.slice(0, 50).map((d) => taskLink(d.task)), task.depends.length > 50 && '…'),
      })),
      card('Versions', null, versions.items.map(version), versions.next_cursor && empty(`\`taierd versions ${task.name}\` lists the older ones.`)))),
];

function tools({ name, frozen }, page) {
  const set = (verb, done) => post(`/${verb}`, { tasks: [name] }).then((answer) => [done, ...answer.warnings].join(' '));
  const run = () => post('/jobs', { task: name }).then((job) => (page.go(`/jobs/${job.id}`), 'Started.'));
  return h('span.tools',
    h('a.button', { href: `/backfills${query({ tasks: name })}` }, 'Backfill…'),
    action('Run now…', () => ask(page, { question: `Run ${name} now?`, verb: 'Run', inputs: h('p', 'A manual job waits for no parent, and no child waits for it.'), run })),
    frozen ? action('Unfreeze', () => act(page, () => set('unfreeze', 'Unfrozen. Jobs that are frozen already need a rerun.')))
      : action('Freeze…', () => ask(page, {
        question: `Freeze ${name}?`, verb: 'Freeze',
        inputs: h('p', 'No job of it will start until it is unfrozen, unless someone starts it by name. Frozen jobs block their children.'),
        run: () => set('freeze', 'Frozen.'),
      })));
}

function days(task) {
  if (!task.days.some((d) => sum(d.counts))) return empty('It has had no job in these days. Run it now, or backfill it.');
  const longest = Math.max(...task.days.map((d) => d.seconds));
  return h('div.recent', h('div.scale', h('span', duration(longest)), h('span', '0')), task.days.map(({ day, counts, seconds }, i) => {
    const [worst] = present(counts), title = `${day}: ${tally(counts) || 'no job'}${seconds == null ? '' : `; ${duration(seconds)}`}`;
    return h(worst ? 'a' : 'span', { href: worst && jobsOf(task.name, { day }), title, 'aria-label': worst && title },
      h('span.stem', seconds != null && h('b', { style: `height:${(100 * seconds) / (longest || 1)}%` })),
      h(`span.cell.${worst ? tone(worst) : 'none'}`, worst && sign(worst)),
      h('small', i % 7 === 6 && day.slice(5)));
  }));
}

const version = (v) => h('div.version',
  h('div.line', h('strong', `Version ${v.version}`), h('span.quiet', `${v.removed ? 'removed ' : ''}by ${v.actor}, ${time(v.applied_at)}`), v.commit && h('code', v.commit.slice(0, 12))),
  v.changes.map((c) => h('pre.difference', { tabindex: 0 }, c.from != null && h('del', `− ${c.field}: ${c.from}`), c.to != null && h('ins', `+ ${c.field}: ${c.to}`))));
