// The commands, carried out against the model. As in lib/reconcile/execute, none of them makes a choice.
import { draftExecutors } from './draft.ts';
import { historyExecutors } from './history.ts';
import { objectExecutors } from './objects.ts';
import { resourceExecutors } from './resource.ts';

export const executors = { ...resourceExecutors, ...historyExecutors, ...draftExecutors, ...objectExecutors };
