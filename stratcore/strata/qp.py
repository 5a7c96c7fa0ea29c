"""The quadratic programme behind every weight step."""

from stratcore.compute import Floats, Ints
from stratcore.kernels import kernel


@kernel
def minimize_on_simplex(h: Floats, lower: Floats, upper: Floats, w: Floats, work: Floats, free: Ints) -> None:
    """Minimise w'Hw within the bounds, keeping the sum of the feasible start `w`, which is overwritten.

    A primal active-set method on m weights. `work` is (m + 2, m) and `free` is (m,); callers reuse them.
    """
    m = len(w)
    gradient, step = work[m], work[m + 1]
    n_free = 0
    for j in range(m):
        if lower[j] < w[j] < upper[j]:
            free[n_free] = j
            n_free += 1
    at_face_minimum = n_free < 2
    for _ in range(20 * m + 20):
        for j in range(m):
            total = 0.0
            for k in range(m):
                total += h[j, k] * w[k]
            gradient[j] = total
        if at_face_minimum:
            # Optimal unless weight can move from a steep coordinate to a gentle one.
            rise, fall = -1, -1
            for j in range(m):
                if w[j] < upper[j] and (rise < 0 or gradient[j] < gradient[rise]):
                    rise = j
                if w[j] > lower[j] and (fall < 0 or gradient[j] > gradient[fall]):
                    fall = j
            if rise < 0 or fall < 0 or gradient[fall] - gradient[rise] <= 1e-12 * abs(gradient[fall]):
                return
            before, n_free = n_free, 0
            for j in range(m):
                if j in (rise, fall) or lower[j] < w[j] < upper[j]:
                    free[n_free] = j
                    n_free += 1
            if n_free == before and lower[rise] < w[rise] and w[fall] < upper[fall]:
                return

        # The heaviest free weight absorbs the others' changes, which leaves a free system.
        size = n_free - 1
        for a in range(size):
            if w[free[a]] > w[free[size]]:
                free[a], free[size] = free[size], free[a]
        p = free[size]
        for a in range(size):
            i = free[a]
            step[a] = gradient[p] - gradient[i]
            for b in range(size):
                work[a, b] = h[i, free[b]] - h[i, p] - h[p, free[b]] + h[p, p]
            work[a, a] += 1e-14 * (abs(h[i, i]) + abs(h[p, p])) + 1e-300
        for a in range(size):
            if work[a, a] <= 0:
                work[a, a] = 1e-14 * abs(h[p, p]) + 1e-300
            for b in range(a + 1, size):
                factor = work[b, a] / work[a, a]
                step[b] -= factor * step[a]
                for c in range(a + 1, size):
                    work[b, c] -= factor * work[a, c]
        step[size] = 0.0
        for a in range(size - 1, -1, -1):
            for b in range(a + 1, size):
                step[a] -= work[a, b] * step[b]
            step[a] /= work[a, a]
            step[size] -= step[a]

        length, blocking = 1.0, -1
        for a in range(n_free):
            if step[a] != 0:
                room = ((upper[free[a]] if step[a] > 0 else lower[free[a]]) - w[free[a]]) / step[a]
                if room < length:
                    length, blocking = room, a
        for a in range(n_free):
            w[free[a]] += length * step[a]
        if blocking >= 0:
            j = free[blocking]
            w[j] = upper[j] if step[blocking] > 0 else lower[j]
            n_free -= 1
            free[blocking] = free[n_free]
        at_face_minimum = blocking < 0 or n_free < 2
