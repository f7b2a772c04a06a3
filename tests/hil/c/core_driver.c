/* Runs the firmware's core on this computer. Each record on stdin is a letter and its arguments:
 *   'R', a count, and that many bytes to receive;  'P', a RigSensors as <iiHB, to poll when due.
 * After each, stdout gets what the core sent, then <B enabled, <h duty. With the argument
 * "frames", stdin is a wire instead, and each frame gives a length and its payload. */
#include <stdio.h>

#include "rig_core.h"

static uint32_t field(int size) {
    uint32_t value = 0;
    for (int place = 0; place < size; place++) value |= (uint32_t)(getchar() & 0xFF) << 8 * place;
    return value;
}

static void read_frames(void) {
    RigReader reader = {{0}, 0};
    for (int byte; (byte = getchar()) != EOF;) {
        int8_t size = rig_read_byte(&reader, (uint8_t)byte);
        if (size != RIG_UNFINISHED) putchar(size > 0 ? size : 0);
        if (size > 0) fwrite(reader.bytes, 1, (size_t)size, stdout);
    }
}

int main(int count, char **arguments) {
    (void)arguments;
    if (count > 1) {
        read_frames();
        return 0;
    }
    Rig rig;
    uint32_t now_us = field(4);
    const RigBoard board = {0, 7, field(1) != 0, 60000, 2400, 5000};
    rig_boot(&rig, &board, now_us, false);
    for (int record; (record = getchar()) != EOF;) {
        if (record == 'R') {
            for (uint32_t left = field(2); left > 0; left--) {
                fwrite(rig.writer.bytes, 1, rig_receive(&rig, (uint8_t)field(1), now_us), stdout);
            }
        } else {
            RigSensors sensors;
            sensors.cart = (int32_t)field(4);
            sensors.pole = (int32_t)field(4);
            sensors.lost_counts = (uint16_t)field(2);
            sensors.switches = (uint8_t)field(1);
            now_us = rig.due_us;
            fwrite(rig.writer.bytes, 1, rig_poll(&rig, &sensors, now_us), stdout);
        }
        putchar(rig.enabled);
        putchar(rig.duty & 0xFF);
        putchar((uint16_t)rig.duty >> 8);
    }
    return 0;
}
