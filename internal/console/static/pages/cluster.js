import { get } from '../api.js';
import { h } from '../dom.js';
import { count, duration, number, time, took } from '../format.js';
import { badge, card, empty, heading, link, pager, table } from '../parts.js';

export async function load({ fields }) {
  const [status, builds, audit] = await Promise.all([get('/status'), get('/builds', { limit: 8 }), get('/audit', { cursor: fields.cursor, limit: 20 })]);
  return { status, builds, audit };
}

export const view = ({ status, builds, audit }, page) => [
  heading('Cluster', status.master && h('span.quiet', `${status.master} is master, in term ${status.epoch}`)),
  !status.master && h('p.notice.bad', "There is no master. Jobs run on, but no day is built. Check ZooKeeper, and the nodes' logs."),
  status.stale > 0 && h('p.notice.warn', `Stale, on old input: ${count(status.stale, 'job')}. \`taierd jobs --stale\` lists them.`),
  status.outbox.map((b) => h('p.notice.warn', `${count(b.unsent, 'alert')} for ${b.channel}, unsent for ${duration(b.age_seconds)}: ${b.error ?? 'no node has tried that channel'}`)),
  card('Nodes', null, table(status.nodes, {
    Name: (n) => [n.name, n.name === status.master && h('span.quiet', ' master')],
    State: (n) => badge(!n.alive ? 'gone' : n.draining ? 'draining' : 'alive'),
    'Slots in use.number': (n) => `${n.running} of ${n.slots}`,
    'Queues.minor': (n) => n.queues.join(', ') || 'all',
    'Labels.minor': (n) => n.labels.join(', '),
    'Started.when.minor': (n) => time(n.started_at),
    'Last heard.when.minor': (n) => time(n.heard_at),
  })),
  h('div.columns',
    card('Queues', status.queues.length > 100 && h('span.quiet', `The busiest 100 of ${number(status.queues.length)}`),
      table(status.queues.toSorted((a, b) => b.queued - a.queued || b.running - a.running).slice(0, 100), {
        Name: (q) => q.name,
        'Limit.number': (q) => [q.limit ?? 'none', q.override && h('div.quiet', `set by ${q.override.by}`)],
        'Running.number': (q) => number(q.running),
        'Queued.number': (q) => number(q.queued),
        'Served by': (q) => q.nodes.join(', ') || h('strong.bad', 'no node'),
      })),
    card('Builds', null, table(builds.items, {
      'Day.when': (b) => link(`/days/${b.day}`, b.day),
      Status: (b) => [badge(b.status), b.failed_tasks > 0 && ` ${count(b.failed_tasks, 'task')} failed`],
      'Tasks.number.minor': (b) => number(b.tasks),
      'Jobs.number': (b) => number(b.jobs),
      'Took.number': took,
    }))),
  card('Audit', null, audit.items.length === 0 ? empty('Nobody has changed anything yet.') : table(audit.items, {
    'When.when.minor': (r) => time(r.at),
    Who: (r) => [r.actor, h('div.phone.when', time(r.at))],
    'Action.when': (r) => r.action,
    'Target.reason': (r) => r.target,
    'Detail.reason.wide.minor': (r) => r.detail,
  }, (r) => r.id), pager(page.fields, audit)),
];
