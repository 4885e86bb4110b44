// Prints figures in about three digits.

const digits = n => n.toFixed(n >= 100 ? 0 : n >= 10 ? 1 : 2);

export function duration(nanoseconds) {
  const ms = nanoseconds / 1e6;
  if (ms < 1000) return `${digits(ms)} ms`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${digits(ms / 1000)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 120 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function scaled(n, step, units) {
  let unit = 0;
  for (; n >= step && unit < units.length - 1; unit++) n /= step;
  return (unit === 0 ? Math.round(n) : digits(n)) + units[unit];
}

export const bytes = n => scaled(n ?? 0, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);

export const count = n => n >= 1e15 ? n.toExponential(1) : scaled(n ?? 0, 1000, ['', 'k', 'M', 'G', 'T']);

export const plural = (n, noun) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;

export function moment(text) {
  const time = new Date(text);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], {dateStyle: today ? undefined : 'medium', timeStyle: 'medium', hourCycle: 'h23'});
}

export const sum = (items, value = item => item) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
