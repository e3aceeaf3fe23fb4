// Whatever changes something. What cannot be undone asks first.

import { address, post } from './api.js';
import { h, patch } from './dom.js';
import { count, number, time } from './format.js';
import { badge, field, table, tick } from './parts.js';

const dialog = document.getElementById('dialog');
const toast = document.getElementById('toast');
let fading;

// act sends a change and says how it went. It resolves to whether it was made.
export async function act(page, change) {
  let made = true;
  const text = await change().catch((problem) => {
    made = false;
    return problem.status ? `Refused: ${problem.message}` : 'No answer came, so that may or may not have been done.';
  });
  patch(toast, text);
  toast.className = made ? '' : 'bad';
  clearTimeout(fading);
  fading = setTimeout(() => patch(toast), made ? 6000 : 20_000);
  page.refresh();
  return made;
}

// ask shows a question. preview gets the form's values, again at each tick of a box, and must succeed before run may.
// If there is a dryRun, preview also gets its answer, and run that answer's fingerprint.
export function ask(page, { question, verb, inputs, dryRun = () => null, preview = () => null, run }) {
  const shown = h('div.preview');
  const confirm = h('button.primary', { disabled: true }, verb);
  const values = () => Object.fromEntries(new FormData(form));
  let asked = 0;
  let fingerprint;
  async function look() {
    const turn = ++asked;
    confirm.disabled = true;
    try {
      const plan = await dryRun(values());
      const content = await preview(values(), plan);
      if (turn !== asked) return;
      fingerprint = plan?.fingerprint;
      patch(shown, content);
      confirm.disabled = false;
    } catch (problem) {
      if (turn === asked) patch(shown, h('p.notice.bad', problem.message));
    }
  }
  const form = h('form', {
    onchange: (event) => event.target.type === 'checkbox' && look(),
    onsubmit(event) {
      event.preventDefault();
      dialog.close();
      act(page, () => run(values(), fingerprint));
    },
  }, h('h2', { id: 'question' }, question), inputs, shown, h('footer', h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel'), confirm));
  dialog.replaceChildren(form);
  dialog.showModal();
  look();
}

export const warnings = (lines) => lines.map((line) => h('p.notice.warn', line));

/** @param {number} stale how many succeeded jobs an action leaves on old input */
export const staleWarning = (stale) => stale > 0 && warnings([`It leaves ${count(stale, 'job')} stale, on old input.`]);

function touched(jobs, what) {
  return jobs.length > 0 && [
    h('h3', `${count(jobs.length, 'job')} ${what}`),
    table(jobs.slice(0, 50), { 'Task.reason': (j) => [j.task, j.kind !== 'cycle' && h('span.quiet', ` ${j.kind}`)], 'Scheduled.when': (j) => time(j.scheduled_at), Now: (j) => badge(j.was) }),
    jobs.length > 50 && h('p.quiet', `and ${number(jobs.length - 50)} more`),
  ];
}

// named is a selection of jobs, as the API takes it. A filter is one too.
export const named = (...ids) => ({ jobs: ids.map(String) });

export function rerun(page, selection, { staged, waits, done } = {}) {
  const send = (values, rehearsal) => post('/rerun', {
    ...selection, downstream: !!values.downstream, all_partitions: !!values.afresh, keep_partitions: !!values.keep,
    skip_wait: !!values.skip, ...rehearsal,
  });
  ask(page, {
    question: 'Rerun?',
    verb: 'Rerun',
    inputs: [
      tick('Downstream: also the jobs below that have run', { name: 'downstream' }),
      staged && tick('Keep no finished partition', { name: 'afresh' }),
      staged && tick('Keep the finished partitions of edited steps too', { name: 'keep' }),
      waits && tick('Do not wait for files, events or other conditions', { name: 'skip' }),
    ],
    dryRun: (values) => send(values, { dry_run: true }),
    preview(_, plan) {
      return [
        warnings(plan.warnings), staleWarning(plan.stale),
        touched(plan.jobs, 'will run again'), touched(plan.revived, 'will no longer be blocked'),
      ];
    },
    async run(values, fingerprint) {
      const acted = await send(values, { if_unchanged: fingerprint });
      done?.();
      return `Rerunning ${count(acted.jobs.length, 'job')}.`;
    },
  });
}

/**
 * @param {{refresh: () => void}} page
 * @param {{id: number, task: string}} job one that waits for its conditions
 */
export function skipWait(page, job) {
  ask(page, {
    question: `Start ${job.task} without waiting?`,
    verb: 'Stop waiting',
    inputs: [h('p', 'It will run on what is there now, which may be nothing.')],
    async run() {
      await post('/rerun', { ...named(job.id), skip_wait: true });
      return 'It waits no longer.';
    },
  });
}

export function kill(page, selection, { done } = {}) {
  ask(page, {
    question: 'Kill?',
    verb: 'Kill',
    dryRun: () => post('/kill', { ...selection, dry_run: true }),
    preview: (_, plan) => [warnings(plan.warnings), touched(plan.jobs, 'will be killed, with no retry')],
    async run(_, fingerprint) {
      const acted = await post('/kill', { ...selection, if_unchanged: fingerprint });
      done?.();
      return `Killing ${count(acted.jobs.length, 'job')}.`;
    },
  });
}

/**
 * @param {{refresh: () => void}} page
 * @param {{id: number, task: string, scheduled_at: string}} job one that is still to start
 */
export function hold(page, job) {
  ask(page, {
    question: `Hold ${job.task} of ${time(job.scheduled_at)}?`,
    verb: 'Hold',
    inputs: [h('p', 'It will not start until it is released, and its children wait.'), field('Reason', { name: 'reason', maxlength: 300 })],
    async run({ reason }) {
      await post('/hold', { ...named(job.id), reason });
      return 'Held.';
    },
  });
}

export function mark(page, job) {
  ask(page, {
    question: `Mark ${job.task} of ${time(job.scheduled_at)} successful?`,
    verb: 'Mark success',
    inputs: [h('p', 'It will not run, and its children go on as if it had.'), field('Reason, for the audit', { name: 'reason', maxlength: 300 })],
    async run({ reason }) {
      const acted = await post(address`/jobs/${job.id}/mark-success`, { reason });
      return ['Marked successful', ...acted.warnings].join('; ') + '.';
    },
  });
}
