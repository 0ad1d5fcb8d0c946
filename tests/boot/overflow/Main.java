import java.util.ArrayList;
import java.util.LinkedList;
import java.util.List;

/** Endless recursion that never leaves the class library. */
public class Main {
    public static void main(String[] args) {
        List<Object> first = new ArrayList<>(), second = new LinkedList<>();
        first.add(second);
        second.add(first);
        for (int round = 0; round < 2; round++) {
            try {
                System.out.println(round == 0 ? first.hashCode() : first.toString());
            } catch (StackOverflowError e) {
                System.out.println("overflow");
            }
        }
    }
}
