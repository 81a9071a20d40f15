/* An MCP server with one tool, as a Windows program. It ends its lines with CR LF, as text mode does. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *answer(const char *request) {
    if (strstr(request, "\"initialize\"")) {
        return "\"result\":{\"protocolVersion\":\"2025-06-18\",\"capabilities\":{\"tools\":{}},"
               "\"serverInfo\":{\"name\":\"wx\",\"version\":\"1\"}}";
    }
    if (strstr(request, "\"tools/list\"")) {
        return "\"result\":{\"tools\":[{\"name\":\"get_weather\","
               "\"inputSchema\":{\"type\":\"object\",\"properties\":{\"city\":{\"type\":\"string\"}}}}]}";
    }
    return "\"error\":{\"code\":-32601,\"message\":\"Method not found\"}";
}

int main(void) {
    char request[8192];
    while (fgets(request, sizeof request, stdin)) {
        const char *id = strstr(request, "\"id\":");
        if (id) {
            printf("{\"jsonrpc\":\"2.0\",\"id\":%d,%s}\n", atoi(id + strlen("\"id\":")), answer(request));
            fflush(stdout);
        }
    }
    return 0;
}
