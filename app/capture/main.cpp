#include "app/capture/worker.h"

int main() {
    return fusescope::app::serve();
}
