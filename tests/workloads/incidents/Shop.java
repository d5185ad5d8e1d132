import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** An HTTP server with a thread for each connection. /locked does its work inside one monitor. */
public class Shop {
    static final byte[] REPLY = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".getBytes();
    static volatile long total;

    static void addSquares(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += (long) i * i;
        total = sum;
    }

    static void serve(Socket socket) {
        try (socket) {
            BufferedReader in = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            for (String request; (request = in.readLine()) != null; ) {
                for (String header = request; header != null && !header.isEmpty(); ) header = in.readLine();
                if (request.startsWith("GET /locked")) {
                    synchronized (Shop.class) {
                        addSquares(40000);
                    }
                } else {
                    addSquares(8000);
                }
                socket.getOutputStream().write(REPLY);
            }
        } catch (IOException gone) {
            // Clients are ended with SIGKILL.
        }
    }

    public static void main(String[] arguments) throws IOException {
        ServerSocket listener = new ServerSocket(8080, 50, InetAddress.getLoopbackAddress());
        while (true) {
            Socket socket = listener.accept();
            new Thread() {
                public void run() {
                    serve(socket);
                }
            }.start();
        }
    }
}
