import { get } from '../api.js';
import { h } from '../dom.js';
import { pattern } from '../format.js';
import { badge, empty, filters, heading, pager, search, table, taskLink } from '../parts.js';

export const load = ({ fields }) => get('/tasks', { task: pattern(fields.task), cursor: fields.cursor });

export const schedule = (task) => (task.schedule?.length > 0 ? task.schedule.map((cron) => h('div', h('code', cron))) : 'by hand only');

export const view = (list, page) => [
  heading('Tasks'),
  filters(page, search(page.fields)),
  h('section.card', list.items.length === 0
    ? empty(page.fields.task ? 'No task fits. Try a shorter part of its name.' : 'There are no tasks yet. Write a task file, and run `taierd apply FILE`.')
    : table(list.items, {
      Task: (t) => [taskLink(t.name), ' ', t.frozen && badge('frozen')],
      'Schedule.when': schedule,
      'Zone.minor': (t) => t.timezone,
      'Deadline.minor': (t) => t.deadline,
      'Owner.minor': (t) => t.owner,
      ...(list.items.some((t) => t.team) && { 'Team.minor': (t) => t.team }),
      'Queue.minor': (t) => t.queue,
      'Version.number.minor': (t) => t.version,
    }, (t) => t.name), pager(page.fields, list)),
];
