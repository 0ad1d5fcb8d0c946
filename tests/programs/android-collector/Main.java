/** Threads that move references about, lock and publish, while the collector runs beside them. */
public class Main {
    static final int THREADS = 4, ROUNDS = 20000;

    static final class Node {
        final int value;
        final int[] copy;
        Node next;

        Node(int value, Node next) {
            this.value = value;
            this.copy = new int[] {value, ~value};
            this.next = next;
        }

        int checked() {
            if (copy[0] != value || copy[1] != ~value) throw new AssertionError("corrupt node");
            return value;
        }
    }

    static final Object LOCK = new Object();
    static long locked;
    static volatile long halves;
    static volatile Node published = new Node(0, null);
    static volatile boolean finished;
    static volatile Throwable failure;

    static final class Worker extends Thread {
        /** Old objects, through which alone the young ones are reachable. */
        final Node[] table = new Node[64];
        final Node anchor = new Node(0, null);
        final int id;
        long sum;

        Worker(int id) { this.id = id; }

        /** Holds more references than there are registers across allocations and polls. */
        int juggle(int seed) {
            Node a = new Node(seed, null), b = new Node(seed + 1, null), c = new Node(seed + 2, null);
            Node d = new Node(seed + 3, null), e = new Node(seed + 4, null), f = new Node(seed + 5, null);
            Node g = new Node(seed + 6, null), h = new Node(seed + 7, null);
            for (int n = seed | 1; n != 1; n = (n & 1) == 0 ? n >>> 1 : n - 1) {
                Node first = a;
                a = b; b = c; c = d; d = e; e = f; f = g; g = h; h = first;
            }
            return a.checked() + 2 * b.checked() + 3 * c.checked() + d.checked() + e.checked()
                    + f.checked() + g.checked() + h.checked();
        }

        void round(int i) {
            int slot = i * 7 & 63;
            Node old = table[slot];
            table[slot] = new Node(i, anchor.next);
            anchor.next = old;
            if (old != null) {
                sum += old.checked() + (old.next == null ? 0 : old.next.checked());
                old.next = null;
            }
            sum += juggle(i + id);
            synchronized (LOCK) {
                locked += i;
            }
            halves = (i + id) * 0x100000001L;
            long seen = halves;
            if ((int) seen != (int) (seen >> 32)) throw new AssertionError("torn long");
            published = new Node(i, null);
            published.checked();
        }

        @Override public void run() {
            try {
                for (int i = 0; i < ROUNDS; i++) round(i);
            } catch (Throwable thrown) {
                failure = thrown;
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread collector = new Thread() {
            @Override public void run() {
                try {
                    // The pauses leave room for the concurrent collections that allocation starts.
                    for (int i = 0; !finished; i++) {
                        System.gc();
                        Thread.sleep(i % 4 * 100);
                    }
                } catch (InterruptedException e) {
                    failure = e;
                }
            }
        };
        Worker[] workers = new Worker[THREADS];
        for (int i = 0; i < THREADS; i++) workers[i] = new Worker(i);
        collector.start();
        for (Worker worker : workers) worker.start();
        for (Worker worker : workers) {
            worker.join();
            System.out.println("worker " + worker.sum);
        }
        finished = true;
        collector.join();
        System.out.println("locked " + locked);
        System.out.println("failure " + failure);
    }
}
